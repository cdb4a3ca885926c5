/* The choice of devices and cores, on a node with cores 0-3 by GPUs 0 and 1, and cores 4-7 by GPUs 2 and 3.
 * Sets of CPUs and of GPUs are written as bits. */
#include <stdlib.h>
#include <string.h>

#include "dist/topology/choice.h"
#include "tests/support/check.h"

enum { GPUS = 4, ALL_GPUS = 0xf, CORES = 8, ALL_CORES = 0xff, MOST_RANKS = 12 };
static const char *const addresses[GPUS] = {"0000:11:00.0", "0000:12:00.0", "0000:91:00.0", "0000:92:00.0"};
static const unsigned near_cores[GPUS] = {0x0f, 0x0f, 0xf0, 0xf0};

static tsr_topology *topology;
static tsr_request requests[MOST_RANKS];
static tsr_assignment choices[MOST_RANKS];

static void load(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    check_ok(tsr_topology_load(true, &topology));
    unsetenv(variable);
}

static int load_two_sockets(void **state)
{
    (void)state;
    load("HWLOC_XMLFILE", TSR_TEST_DIR "/data/two-socket-four-gpu.xml");
    return 0;
}

/* Core i has CPUs i and i + 4. */
static int load_hardware_threads(void **state)
{
    (void)state;
    load("HWLOC_SYNTHETIC", "core:4 pu:2(indexes=0,4,1,5,2,6,3,7)");
    return 0;
}

static int unload(void **state)
{
    (void)state;
    tsr_topology_release(topology);
    return 0;
}

/* The rank numbers the GPUs that it sees from 0, as under Slurm. With none, it is native. */
static void ask(int rank, unsigned mask, unsigned gpus, const char *kind)
{
    tsr_request *request = &requests[rank];
    *request = (tsr_request){.candidates = {{.kind = "native"}}, .candidate_count = gpus == 0};
    for (int cpu = 0; cpu < CORES; cpu++)
        if (mask >> cpu & 1) CPU_SET(cpu, &request->mask);
    for (int gpu = 0; gpu < GPUS; gpu++) {
        if (!(gpus >> gpu & 1)) continue;
        tsr_candidate *candidate = &request->candidates[request->candidate_count];
        candidate->index = request->candidate_count++;
        snprintf(candidate->kind, sizeof candidate->kind, "%s", kind);
        snprintf(candidate->pci, sizeof candidate->pci, "%s", addresses[gpu]);
    }
}

static void choose(int ranks)
{
    check_ok(tsr_choose_devices(topology, ranks, requests, choices));
    check_ok(tsr_choose_cpus(topology, ranks, requests, choices));
}

static unsigned cpus_of(int rank)
{
    unsigned cpus = 0;
    for (int cpu = 0; cpu < CORES; cpu++) cpus |= CPU_ISSET(cpu, &choices[rank].cpus) ? 1U << cpu : 0;
    return cpus;
}

static int gpu_of(int rank)
{
    int gpu = 0;
    while (gpu < GPUS - 1 && strcmp(requests[rank].candidates[choices[rank].candidate].pci, addresses[gpu]) != 0) gpu++;
    return gpu;
}

static void check_even_load(int ranks)
{
    int load[GPUS] = {0};
    for (int rank = 0; rank < ranks; rank++) load[gpu_of(rank)]++;
    for (int gpu = 0; gpu < GPUS; gpu++) assert_in_range(load[gpu], ranks / GPUS, (ranks + GPUS - 1) / GPUS);
}

static void check_shares(int ranks, const unsigned *expected, bool share_cores)
{
    for (int rank = 0; rank < ranks; rank++) {
        check_equal(cpus_of(rank), expected[rank]);
        check_equal(choices[rank].shares_cores, share_cores);
    }
}

static void unbound_ranks_take_cores_next_to_their_gpu(void **state)
{
    (void)state;
    for (int ranks = 1; ranks <= CORES; ranks++) {
        for (int rank = 0; rank < ranks; rank++) ask(rank, ALL_CORES, ALL_GPUS, "cuda");
        choose(ranks);
        check_even_load(ranks);
        unsigned taken = 0;
        for (int rank = 0; rank < ranks; rank++) {
            check_true(cpus_of(rank) > taken && !(cpus_of(rank) & taken));
            check_equal(cpus_of(rank) & ~near_cores[gpu_of(rank)], 0);
            check_equal(choices[rank].threads, __builtin_popcount(cpus_of(rank)));
            check_true(!choices[rank].shares_cores);
            taken |= cpus_of(rank);
        }
        check_equal(taken, ranks == 1 ? 0x0f : ALL_CORES);
    }
}

static int count_far(int ranks, const unsigned *masks, const int *gpus)
{
    int far = 0;
    for (int rank = 0; rank < ranks; rank++) far += !(masks[rank] & near_cores[gpus[rank]]);
    return far;
}

/* The fewest ranks that any even spread leaves far from their GPU, by trying them all. */
static int fewest_far(int ranks, const unsigned *masks)
{
    int fewest = ranks;
    for (int spread = 0; spread < 1 << 2 * ranks; spread++) {
        int gpus[CORES];
        int load[GPUS] = {0};
        for (int rank = 0; rank < ranks; rank++) load[gpus[rank] = spread >> 2 * rank & 3]++;
        bool is_even = true;
        for (int gpu = 0; gpu < GPUS; gpu++) is_even = is_even && abs(load[gpu] * GPUS - ranks) < GPUS;
        if (is_even && count_far(ranks, masks, gpus) < fewest) fewest = count_far(ranks, masks, gpus);
    }
    return fewest;
}

static void check_bound(int ranks, const unsigned *masks)
{
    for (int rank = 0; rank < ranks; rank++) ask(rank, masks[rank], ALL_GPUS, "cuda");
    choose(ranks);
    check_even_load(ranks);
    int gpus[CORES];
    for (int rank = 0; rank < ranks; rank++) {
        gpus[rank] = gpu_of(rank);
        check_true(cpus_of(rank) != 0 && !(cpus_of(rank) & ~masks[rank]));
        bool shares = false;
        for (int other = 0; other < ranks; other++) shares |= other != rank && (cpus_of(other) & cpus_of(rank));
        check_equal(choices[rank].shares_cores, shares);
    }
    check_equal(count_far(ranks, masks, gpus), fewest_far(ranks, masks));
}

static void bound_ranks_are_spread_evenly_and_then_near(void **state)
{
    (void)state;
    const unsigned bindings[][CORES] = {
        {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80}, {0x80, 0x40, 0x20, 0x10, 0x08, 0x04, 0x02, 0x01},
        {0x10, 0x01, 0x20, 0x02, 0x40, 0x04, 0x80, 0x08}, {0x0f, 0xf0, 0x0f, 0xf0, 0x0f, 0xf0, 0x0f, 0xf0},
        {0xf0, 0xf0, 0xf0, 0xf0, 0x0f, 0x0f, 0x0f, 0x0f}, {0xff, 0x01, 0xff, 0x03, 0xf0, 0x0f, 0x80, 0xff},
    };
    for (int i = 0; i < TEST_COUNT(bindings); i++)
        for (int ranks = 1; ranks <= CORES; ranks++) {
            check_bound(ranks, bindings[i]);
            for (int rank = 0; rank < ranks; rank++) check_true(!choices[rank].shares_cores);
        }
}

static void any_masks_are_respected(void **state)
{
    (void)state;
    test_random random = {3};
    for (int trial = 0; trial < 300; trial++) {
        unsigned masks[CORES];
        for (int rank = 0; rank < CORES; rank++) {
            const int first = (int)test_random_int(&random, 0, CORES - 1);
            masks[rank] = (2U << test_random_int(&random, first, CORES - 1)) - (1U << first);
        }
        check_bound((int)test_random_int(&random, 1, 6), masks);
    }
}

static void a_gpu_counts_once_whatever_its_kind_and_number(void **state)
{
    (void)state;
    for (int rank = 0; rank < 4; rank++) ask(rank, 0x0f, ALL_GPUS, rank % 2 ? "opencl" : "cuda");
    choose(4);
    check_even_load(4);

    /* The last rank names one device, which is its device 0, and the others make way. */
    const unsigned seen[] = {0x3, 0x6, 0xc, 0x1};
    for (int rank = 0; rank < 4; rank++) ask(rank, ALL_CORES, seen[rank], "cuda");
    choose(4);
    for (int rank = 0; rank < 4; rank++) check_equal(gpu_of(rank), (rank + 1) % 4);
    check_shares(4, (unsigned[]){0x03, 0x30, 0xc0, 0x0c}, false);
}

static void uuids_tell_devices_apart(void **state)
{
    (void)state;
    /* Two slices of one GPU, and then two GPUs with no address. The ranks see them in opposite orders. */
    for (int has_address = 0; has_address < 2; has_address++) {
        for (int rank = 0; rank < 2; rank++) {
            ask(rank, ALL_CORES, 0x3, "cuda");
            for (int i = 0; i < 2; i++) {
                tsr_candidate *candidate = &requests[rank].candidates[i];
                snprintf(candidate->pci, sizeof candidate->pci, "%s", has_address ? addresses[0] : "");
                snprintf(candidate->uuid, sizeof candidate->uuid, "uuid-%d", i ^ rank);
            }
        }
        choose(2);
        assert_string_not_equal(requests[0].candidates[choices[0].candidate].uuid,
                                requests[1].candidates[choices[1].candidate].uuid);
    }
}

static void ranks_of_one_gpu_go_far_before_they_share_cores(void **state)
{
    (void)state;
    for (int rank = 0; rank < CORES; rank++) ask(rank, ALL_CORES, 0x8, "cuda");
    choose(2);
    check_shares(2, (unsigned[]){0x30, 0xc0}, false);
    choose(8);
    check_shares(8, (unsigned[]){0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80}, false);
}

static void native_ranks_take_runs_of_cores(void **state)
{
    (void)state;
    for (int rank = 0; rank < MOST_RANKS; rank++) ask(rank, ALL_CORES, 0, NULL);
    choose(1);
    check_shares(1, (unsigned[]){0xff}, false);
    choose(3);
    check_shares(3, (unsigned[]){0x07, 0x38, 0xc0}, false);

    choose(MOST_RANKS);
    int sharing = 0;
    for (int rank = 0; rank < MOST_RANKS; rank++) {
        check_equal(choices[rank].threads, 1);
        sharing += choices[rank].shares_cores;
    }
    check_equal(sharing, 2 * (MOST_RANKS - CORES));

    ask(1, ALL_CORES, 0x1, "opencl");
    choose(2);
    check_shares(2, (unsigned[]){0xf0, 0x0f}, false);
    requests[0].threads = 5;
    choose(2);
    check_true(choices[0].threads == 5 && choices[0].shares_cores && !choices[1].shares_cores);
}

static void hardware_threads_count_as_one_core(void **state)
{
    (void)state;
    for (int rank = 0; rank < CORES; rank++) ask(rank, ALL_CORES, 0, NULL);
    choose(2);
    check_shares(2, (unsigned[]){0x33, 0xcc}, false);
    check_equal(choices[0].threads, 2);
    choose(8);
    check_shares(8, (unsigned[]){0x01, 0x10, 0x02, 0x20, 0x04, 0x40, 0x08, 0x80}, true);
}

int main(void)
{
#define ON_TWO_SOCKETS(test) cmocka_unit_test_setup_teardown(test, load_two_sockets, unload)
    const struct CMUnitTest tests[] = {
        ON_TWO_SOCKETS(unbound_ranks_take_cores_next_to_their_gpu),
        ON_TWO_SOCKETS(bound_ranks_are_spread_evenly_and_then_near),
        ON_TWO_SOCKETS(any_masks_are_respected),
        ON_TWO_SOCKETS(a_gpu_counts_once_whatever_its_kind_and_number),
        ON_TWO_SOCKETS(uuids_tell_devices_apart),
        ON_TWO_SOCKETS(ranks_of_one_gpu_go_far_before_they_share_cores),
        ON_TWO_SOCKETS(native_ranks_take_runs_of_cores),
        cmocka_unit_test_setup_teardown(hardware_threads_count_as_one_core, load_hardware_threads, unload),
    };
    return cmocka_run_group_tests_name("binding", tests, NULL, NULL);
}
