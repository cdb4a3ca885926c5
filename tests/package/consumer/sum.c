#include <tessera/tessera.h>

int main(int argc, char **argv)
{
    tsr_context *ctx = NULL;
    tsr_plan *plan = NULL;
    MPI_Init(&argc, &argv);
    tsr_status status = tsr_context_create(MPI_COMM_WORLD, NULL, &ctx);
    if (status == TSR_OK) status = tsr_plan_create(ctx, "print(arange(100).sum(), 'on', n, 'ranks')", &plan);
    if (status == TSR_OK) status = tsr_plan_set(plan, "n", tsr_number_int(tsr_context_ranks(ctx)));
    if (status == TSR_OK) status = tsr_plan_run(plan);
    if (status != TSR_OK) fprintf(stderr, "%s\n", tsr_error_message());
    tsr_plan_release(plan);
    tsr_context_release(ctx);
    MPI_Finalize();
    return status != TSR_OK;
}
