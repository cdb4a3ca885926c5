/* interrupted_save RANK CALL STEP [FILE]: save FILE, or else u.npy and the checkpoint "run", whose tensors hold STEP,
 * and kill RANK just before its file call number CALL. A run that gets through prints how many file calls that rank
 * made. */
#include <stdio.h>
#include <stdlib.h>
#include <tessera/tessera.h>

#include "tests/support/faults.h"

static void require(tsr_status status)
{
    if (status == TSR_OK) return;
    fprintf(stderr, "%s\n", tsr_error_message());
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5) return EXIT_FAILURE;
    const long victim = strtol(argv[1], NULL, 10), step = strtol(argv[3], NULL, 10);
    tsr_context *ctx = NULL;
    tsr_tensor *u = NULL, *v = NULL;
    MPI_Init(&argc, &argv);
    require(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .threads = 1), &ctx));
    require(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(300, 200), &u));
    require(tsr_tensor_create(ctx, TSR_INT8, TSR_SHAPE(1), &v));
    require(tsr_fill(u, tsr_number_int(step)));
    require(tsr_fill(v, tsr_number_int(step % 100)));

    long calls = 0;
    test_faults_watch();
    if (tsr_context_rank(ctx) == victim) test_faults_arm(TEST_KILL_AT_FILE_CALL, strtol(argv[2], NULL, 10));
    if (argc == 4)
        require(tsr_checkpoint_save(ctx, "run", step, 2, (const char *[]){"u", "v"}, (const tsr_tensor *[]){u, v}));
    require(tsr_tensor_save(u, argc == 4 ? "u.npy" : argv[4]));
    test_faults_disarm(&calls);
    if (tsr_context_rank(ctx) == victim) printf("%ld\n", calls);

    tsr_tensor_release(u);
    tsr_tensor_release(v);
    tsr_context_release(ctx);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
