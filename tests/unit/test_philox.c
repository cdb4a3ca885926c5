/* The generator behind `random`, against the known answers in Random123's tests/kat_vectors. */
#include "tests/support/check.h"

#include "kernels/scalar/functions.h"

static void it_gives_the_published_answers(void **state)
{
    (void)state;
    const struct {
        tsr_philox_words counter;
        uint32_t key[2];
        tsr_philox_words answer;
    } known[] = {
        {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {{~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         {0xa4093822, 0x299f31d0},
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    for (int i = 0; i < TEST_COUNT(known); i++) {
        const tsr_philox_words got = tsr_philox(known[i].counter, known[i].key[0], known[i].key[1]);
        assert_memory_equal(&got, &known[i].answer, sizeof got);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_gives_the_published_answers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
