/* The tessera command. docs/command.md is its manual. */
#include <stdlib.h>
#include <tessera/tessera.h>

#include "evaluate.h"
#include "info.h"
#include "launch.h"
#include "options.h"
#include "outcome.h"
#include "outputs.h"

static unsigned mix(unsigned sum, const char *text)
{
    for (; text && *text; text++) sum = sum * 31 + (unsigned char)*text;
    return sum * 31 + 1;
}

/* Ranks may differ in their device and threads, but must take the same steps. */
static bool ranks_have_same_work(const options *all)
{
    unsigned own = (unsigned)all->repeat * 32 + all->action * 4 + all->json * 2 + (all->stats_file != NULL);
    own = mix(mix(own, all->program_text), all->program_file);
    for (const binding *each = all->bindings; each < all->bindings + all->binding_count; each++)
        own = mix(mix(own + each->kind, each->name), each->text);
    unsigned first = own;
    MPI_Bcast(&first, 1, MPI_UNSIGNED, 0, MPI_COMM_WORLD);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return all_ok(MPI_COMM_WORLD, own == first,
                  "ranks 0 and %d were given different commands, programs, files or parameters; give all the same",
                  rank);
}

/* Rank 0 makes the model by itself. */
static int explain(const options *all)
{
    int rank, ranks, status = EXIT_FAILURE;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    tsr_context *ctx = NULL;
    if (rank == 0 &&
        call_ok(MPI_COMM_SELF, tsr_context_create_model(all->ranks ? all->ranks : ranks, &all->context, &ctx)))
        status = evaluate(MPI_COMM_SELF, ctx, all);
    tsr_context_release(ctx);
    MPI_Bcast(&status, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return status;
}

static int run_on_ranks(const options *all)
{
    tsr_context *ctx = NULL;
    if (!call_ok(MPI_COMM_WORLD, tsr_context_create(MPI_COMM_WORLD, &all->context, &ctx))) return EXIT_FAILURE;
    const int status = all->action == ACTION_INFO ? info_command(ctx, all->json) : evaluate(MPI_COMM_WORLD, ctx, all);
    tsr_context_release(ctx);
    return status;
}

static int run(const options *all)
{
    if (!all_ok(MPI_COMM_WORLD, !all->problem[0], "%s\nSee 'tessera --help' for the usage.", all->problem) ||
        !ranks_have_same_work(all) || !outputs_are_apart(MPI_COMM_WORLD, all))
        return EXIT_USAGE;
    const int status = all->action == ACTION_EXPLAIN ? explain(all) : run_on_ranks(all);
    return status != EXIT_SUCCESS || printed_ok(MPI_COMM_WORLD) ? status : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    options all;
    options_parse(argc, argv, &all);
    int status = EXIT_SUCCESS;
    /* These two need no MPI, so that they work on a login node where it cannot start. */
    if (!all.problem[0] && all.action == ACTION_HELP) {
        if (launch_is_first()) fputs(usage, stdout);
    } else if (!all.problem[0] && all.action == ACTION_VERSION) {
        if (launch_is_first()) printf("tessera %s\n", tsr_version());
    } else if (launch_start("tessera", &argc, &argv)) {
        status = run(&all);
        MPI_Finalize();
    } else {
        status = EXIT_FAILURE;
    }
    options_release(&all);
    return status;
}
