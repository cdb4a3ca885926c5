/* Most changes to bytes give text that does not parse. Putting another number or name in the place of one mostly
 * does, and so reaches the planner. */
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static const char *const numbers[] = {"0",     "1",      "2",         "3",     "5",         "-1",    "-2",
                                      "-7",    "4097",   "2**20",     "2**31", "(2**32+1)", "2**40", "2**58",
                                      "2**62", "-2**63", "(2**63-1)", "2**63", "None",      "0.5",   "1e308",
                                      "nan",   "-inf",   "1j",        "True",  "(0,1)",     "()",    "b[0]"};
static const char *const operands[] = {"a",
                                       "b",
                                       "c",
                                       "x",
                                       "y",
                                       "a.T",
                                       "a[0,0]",
                                       "a[:0]",
                                       "c[::-2,1:]",
                                       "(a>0)",
                                       "eye(2**28)",
                                       "arange(2**50)",
                                       "ones((1,)*16)",
                                       "roll(a,1)",
                                       "b[:,None]",
                                       "broadcast_to(b,(2**40,5))",
                                       "c.reshape(6,5)",
                                       "pad(a,2)",
                                       "[a,a]"};

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (size == 0 || rand_r(&seed) % 4 == 0) return LLVMFuzzerMutate(data, size, room);
    size_t from = (size_t)rand_r(&seed) % size;
    /* The next number, or name of one letter. */
    while (from < size && !(isalnum(data[from]) && (from == 0 || !isalnum(data[from - 1])) &&
                            (isdigit(data[from]) || from + 1 == size || !isalnum(data[from + 1]))))
        from++;
    if (from == size) return LLVMFuzzerMutate(data, size, room);
    size_t to = from;
    while (to < size && isalnum(data[to])) to++;
    const size_t choice = (size_t)rand_r(&seed);
    const char *word = isdigit(data[from]) ? numbers[choice % COUNT(numbers)] : operands[choice % COUNT(operands)];
    const size_t length = strlen(word), grown = size - (to - from) + length;
    if (grown > room) return size;
    memmove(data + from + length, data + to, size - to);
    for (size_t i = 0; i < length; i++) data[from + i] = (uint8_t)word[i];
    return grown;
}
