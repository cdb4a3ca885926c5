/* The heat equation in a cube with cold walls, by explicit steps on all ranks and their devices.
 *
 * Sine waves are the eigenvectors of the 7-point stencil, so the field after any number of steps is known exactly:
 * transform the first field, scale each wave by its factor to that power, and transform back. The run is checked so. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <tessera/tessera.h>

#include "launch.h"

#define RATE 0.125              /* diffusivity * dt / dx^2, which is stable up to 1/6 */
#define TOLERANCE 1e-10         /* of the largest temperature */
#define STEPS_BETWEEN_PAUSES 40 /* in which the ranks look for a warning signal */

static const char usage[] = "usage: heat3d [--device KIND] [--threads N] [--checkpoint FOLDER] [CELLS_A_SIDE [STEPS]]\n"
                            "With a checkpoint, it goes on from there, and saves there at the end or on SIGUSR1.\n";

/* A warm ball with noise on it. The arrays' outermost cells are the walls, and stay at 0. */
static const char setup_text[] = "x = (arange(1, n + 1) / (n + 1) - 0.4) ** 2\n"
                                 "first = exp(-30 * (x[:, None, None] + x[:, None] + x)) + 0.1 * random((n, n, n), 1)\n"
                                 "u = pad(first, 1)\n"
                                 "v = zeros_like(u)\n"
                                 "k = arange(1, n + 1)\n"
                                 "basis = sqrt(2 / (n + 1)) * sin(pi / (n + 1) * (k[:, None] * k % (2 * n + 2)))\n"
                                 "loss = 4 * rate * sin(pi / (2 * n + 2) * k) ** 2\n"
                                 "decay = (1 - loss[:, None, None] - loss[:, None] - loss) ** steps\n";

/* One fused kernel. Several steps of it share a halo exchange and a pass over memory. */
static const char step_text[] =
    "c = u[1:-1, 1:-1, 1:-1]\n"
    "v[1:-1, 1:-1, 1:-1] = c + rate * (u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] +\n"
    "    u[1:-1, 2:, 1:-1] + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:] - 6 * c)\n"
    "u, v = v, u\n";

typedef struct problem {
    const char *device, *checkpoint;
    long threads, n, steps, done;
    tsr_tensor *first, *basis, *decay, *scalar;
    tsr_plan *step;
} problem;

static int rank;
static volatile sig_atomic_t warned;

static void note_warning(int number)
{
    warned = number;
}

/* All ranks get the same status from a call, so all leave together, and one message is enough. */
static _Noreturn void fail(const char *message)
{
    if (rank == 0) fprintf(stderr, "heat3d: %s\n", message);
    MPI_Finalize();
    exit(EXIT_FAILURE);
}

static void check(tsr_status status)
{
    if (status != TSR_OK) fail(tsr_error_message());
}

static bool read_arguments(int argc, char **argv, problem *heat)
{
    int sizes = 0;
    for (int i = 1; i < argc; i++) {
        const char *option = argv[i][0] == '-' && i + 1 < argc ? argv[i++] : "";
        char *end;
        const long value = strtol(argv[i], &end, 10);
        const bool is_count = !*end && value >= 1 && value <= 1000000000;
        if (strcmp(option, "--device") == 0)
            heat->device = argv[i];
        else if (strcmp(option, "--checkpoint") == 0)
            heat->checkpoint = argv[i];
        else if (strcmp(option, "--threads") == 0 && is_count)
            heat->threads = value;
        else if (!*option && is_count && sizes < 2)
            *(sizes++ ? &heat->steps : &heat->n) = value;
        else
            return false;
    }
    return true;
}

static void set_up(tsr_context *ctx, problem *heat)
{
    tsr_plan *setup;
    tsr_tensor *u, *v;
    const char *names[] = {"u", "v", "first", "basis", "decay"};
    tsr_tensor **tensors[] = {&u, &v, &heat->first, &heat->basis, &heat->decay};
    check(tsr_plan_create(ctx, setup_text, &setup));
    check(tsr_plan_set(setup, "n", tsr_number_int(heat->n)));
    check(tsr_plan_set(setup, "steps", tsr_number_int(heat->steps)));
    check(tsr_plan_set(setup, "rate", tsr_number_real(RATE)));
    for (int i = 0; i < 5; i++) check(tsr_plan_keep(setup, names[i]));
    check(tsr_plan_run(setup));
    for (int i = 0; i < 5; i++) check(tsr_plan_get(setup, names[i], tensors[i]));
    tsr_plan_release(setup);

    check(tsr_plan_create(ctx, step_text, &heat->step));
    check(tsr_plan_set(heat->step, "rate", tsr_number_real(RATE)));
    check(tsr_plan_bind(heat->step, "u", u));
    check(tsr_plan_bind(heat->step, "v", v));
    tsr_tensor_release(u);
    tsr_tensor_release(v);
    check(tsr_tensor_create(ctx, TSR_FLOAT64, 0, NULL, &heat->scalar));
}

static double fold(const problem *heat, tsr_fold_operation operation, const tsr_tensor *field)
{
    double value;
    check(tsr_fold(heat->scalar, field, operation, tsr_number_real(0), NULL));
    check(tsr_tensor_item(heat->scalar, TSR_FLOAT64, &value));
    return value;
}

/* The cells within the walls, as they are now. */
static tsr_tensor *interior(const problem *heat)
{
    tsr_tensor *u, *inside;
    check(tsr_plan_get(heat->step, "u", &u));
    check(tsr_tensor_slice(u, TSR_SLICES(TSR_RANGE(1, -1), TSR_RANGE(1, -1), TSR_RANGE(1, -1)), &inside));
    tsr_tensor_release(u);
    return inside;
}

static void save(tsr_context *ctx, const problem *heat)
{
    tsr_tensor *field = interior(heat);
    check(tsr_checkpoint_save(ctx, heat->checkpoint, heat->done, 1, (const char *[]){"u"},
                              (const tsr_tensor *[]){field}));
    tsr_tensor_release(field);
    if (rank == 0) printf("saved step %ld in %s\n", heat->done, heat->checkpoint);
}

/* With nothing to resume from, save the first field: a folder that cannot be written then fails the job at once. */
static void resume(tsr_context *ctx, problem *heat)
{
    int exists;
    check(tsr_checkpoint_exists(ctx, heat->checkpoint, &exists));
    if (!exists) {
        save(ctx, heat);
        return;
    }
    tsr_checkpoint *saved;
    tsr_tensor *field = interior(heat);
    check(tsr_checkpoint_open(ctx, heat->checkpoint, &saved));
    check(tsr_checkpoint_load_into(saved, "u", field));
    heat->done = tsr_checkpoint_step(saved);
    tsr_checkpoint_release(saved);
    tsr_tensor_release(field);
    if (heat->done > heat->steps) fail("the checkpoint is past the last step; ask for more steps, or remove it");
    if (rank == 0) printf("resumed at step %ld from %s\n", heat->done, heat->checkpoint);
}

/* The signal reaches the ranks at different steps, so now and then they ask each other. */
static bool must_stop(const problem *heat)
{
    if (!heat->checkpoint) return false;
    int anywhere = warned;
    MPI_Allreduce(MPI_IN_PLACE, &anywhere, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return anywhere;
}

/* Step until the end or a warning, with a report at each tenth of the way. Give the cell updates a second. */
static double simulate(problem *heat)
{
    const double start = MPI_Wtime();
    const long first = heat->done;
    while (heat->done < heat->steps && !must_stop(heat)) {
        const long tenth = heat->done * 10 / heat->steps + 1, report = (tenth * heat->steps + 9) / 10;
        const bool pauses = heat->checkpoint && report - heat->done > STEPS_BETWEEN_PAUSES;
        const long step = pauses ? heat->done + STEPS_BETWEEN_PAUSES : report;
        check(tsr_plan_run_steps(heat->step, step - heat->done));
        heat->done = step;
        if (pauses) continue;
        tsr_tensor *field = interior(heat);
        const double energy = fold(heat, TSR_FOLD_ADD, field) / pow(heat->n + 1, 3);
        tsr_tensor_release(field);
        const double left = (MPI_Wtime() - start) / (step - first) * (heat->steps - step);
        if (rank == 0) printf("step %6ld of %ld   energy %.8e   %.1f s left\n", step, heat->steps, energy, left);
        fflush(stdout);
    }
    return heat->done > first ? pow(heat->n, 3) * (heat->done - first) / (MPI_Wtime() - start) : 0;
}

/* The sine transform, which is its own inverse. Each product transforms the first axis and moves it to the end. */
static void transform(tsr_tensor *field, const tsr_tensor *basis)
{
    for (int axis = 0; axis < 3; axis++)
        check(tsr_dot_general(field, field, basis, TSR_AXES(0), TSR_AXES(0), TSR_NO_AXES, TSR_NO_AXES, NULL));
}

/* The largest difference from the exact solution, over the largest first temperature. It uses `first` up. */
static double measure_error(const problem *heat)
{
    tsr_tensor *work = heat->first, *field = interior(heat);
    const double scale = fold(heat, TSR_FOLD_MAXIMUM, work);
    transform(work, heat->basis);
    check(tsr_multiply(work, work, heat->decay));
    transform(work, heat->basis);
    check(tsr_subtract(work, work, field));
    check(tsr_abs(work, work));
    tsr_tensor_release(field);
    return fold(heat, TSR_FOLD_MAXIMUM, work) / scale;
}

static bool is_right(const problem *heat)
{
    const double error = measure_error(heat);
    if (rank == 0)
        printf("error against the exact solution: %.2e (at most %.0e): %s\n", error, TOLERANCE,
               error <= TOLERANCE ? "passed" : "FAILED");
    return error <= TOLERANCE;
}

static bool solve(problem *heat)
{
    tsr_context *ctx;
    const tsr_context_options *options =
        TSR_OPTIONS(tsr_context_options, .device = heat->device, .threads = (int)heat->threads, .bind_caller = 1);
    check(tsr_context_create(MPI_COMM_WORLD, options, &ctx));
    if (rank == 0) printf("heat3d: %ld^3 cells, %ld steps, %d rank(s)\n", heat->n, heat->steps, tsr_context_ranks(ctx));
    check(tsr_context_print_ranks(ctx, stdout));
    set_up(ctx, heat);
    if (heat->checkpoint) resume(ctx, heat);
    fflush(stdout);
    const double speed = simulate(heat);
    if (rank == 0) printf("%.3g cell updates a second\n", speed);
    if (heat->checkpoint) save(ctx, heat);
    const bool stopped = heat->done < heat->steps, right = stopped || is_right(heat);
    if (rank == 0 && stopped) puts("stopped by a warning signal; run it again to go on");
    tsr_plan_release(heat->step);
    tsr_tensor *tensors[] = {heat->first, heat->basis, heat->decay, heat->scalar};
    for (int i = 0; i < 4; i++) tsr_tensor_release(tensors[i]);
    tsr_context_release(ctx);
    return right;
}

int main(int argc, char **argv)
{
    problem heat = {.n = 160, .steps = 500};
    const bool understood = read_arguments(argc, argv, &heat);
    if (heat.checkpoint) signal(SIGUSR1, note_warning);
    if (!launch_start("heat3d", &argc, &argv)) return EXIT_FAILURE;
    if (heat.checkpoint) signal(SIGUSR1, note_warning); /* MPI may have loaded an OpenCL driver that replaced it */
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int status = EXIT_SUCCESS;
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        if (rank == 0) fputs(usage, stdout);
    } else if (!understood) {
        if (rank == 0) fputs(usage, stderr);
        status = EXIT_USAGE;
    } else if (!solve(&heat)) {
        status = EXIT_FAILURE;
    }
    MPI_Finalize();
    return status;
}
