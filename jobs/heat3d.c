/* The heat equation in a cube with cold walls, by explicit steps on all ranks and their devices.
 *
 * Sine waves are the eigenvectors of the 7-point stencil, so the field after any number of steps is known exactly:
 * transform the first field, scale each wave by its factor to that power, and transform back. The run is checked so. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tessera/tessera.h>

#include "launch.h"

#define RATE 0.125      /* diffusivity * dt / dx^2, which is stable up to 1/6 */
#define TOLERANCE 1e-10 /* of the largest temperature */

static const char usage[] = "usage: heat3d [--device auto|native|cuda|opencl] [CELLS_A_SIDE [STEPS]]\n";

/* A warm ball with noise on it. The arrays' outermost cells are the walls, and stay at 0. */
static const char setup_text[] = "x = (arange(1, n + 1) / (n + 1) - 0.4) ** 2\n"
                                 "first = exp(-30 * (x[:, None, None] + x[:, None] + x)) + 0.1 * random((n, n, n), 1)\n"
                                 "u = pad(first, 1)\n"
                                 "v = zeros_like(u)\n"
                                 "k = arange(1, n + 1)\n"
                                 "basis = sqrt(2 / (n + 1)) * sin(pi / (n + 1) * (k[:, None] * k % (2 * n + 2)))\n"
                                 "loss = 4 * rate * sin(pi / (2 * n + 2) * k) ** 2\n"
                                 "decay = (1 - loss[:, None, None] - loss[:, None] - loss) ** steps\n";

/* One halo exchange and one fused kernel. */
static const char step_text[] =
    "c = u[1:-1, 1:-1, 1:-1]\n"
    "v[1:-1, 1:-1, 1:-1] = c + rate * (u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] +\n"
    "    u[1:-1, 2:, 1:-1] + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:] - 6 * c)\n"
    "u, v = v, u\n";

typedef struct problem {
    const char *device;
    long n, steps;
    tsr_tensor *first, *basis, *decay, *scalar;
    tsr_plan *step;
} problem;

static int rank;

/* All ranks get the same status from a call, so all leave together, and one message is enough. */
static void check(tsr_status status)
{
    if (status == TSR_OK) return;
    if (rank == 0) fprintf(stderr, "heat3d: %s\n", tsr_error_message());
    MPI_Finalize();
    exit(EXIT_FAILURE);
}

static bool read_arguments(int argc, char **argv, problem *heat)
{
    int sizes = 0;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--device") == 0 && i + 1 < argc) {
            heat->device = argv[++i];
            continue;
        }
        char *end;
        const long value = strtol(argv[i], &end, 10);
        if (*end || value < 1 || value > 1000000000 || sizes == 2) return false;
        *(sizes++ ? &heat->steps : &heat->n) = value;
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

/* Take every step, with ten reports on the way, and give the seconds that it took. */
static double simulate(const problem *heat)
{
    const double start = MPI_Wtime();
    for (long step = 1; step <= heat->steps; step++) {
        check(tsr_plan_run(heat->step));
        if (step * 10 / heat->steps == (step - 1) * 10 / heat->steps) continue;
        tsr_tensor *field = interior(heat);
        const double energy = fold(heat, TSR_FOLD_ADD, field) / pow(heat->n + 1, 3);
        tsr_tensor_release(field);
        const double left = (MPI_Wtime() - start) / step * (heat->steps - step);
        if (rank == 0) printf("step %6ld of %ld   energy %.8e   %.1f s left\n", step, heat->steps, energy, left);
        fflush(stdout);
    }
    return MPI_Wtime() - start;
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

static bool solve(problem *heat)
{
    tsr_context *ctx;
    check(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .device = heat->device, .bind_caller = 1),
                             &ctx));
    if (rank == 0) printf("heat3d: %ld^3 cells, %ld steps, %d rank(s)\n", heat->n, heat->steps, tsr_context_ranks(ctx));
    check(tsr_context_print_ranks(ctx, stdout));
    set_up(ctx, heat);
    const double seconds = simulate(heat), error = measure_error(heat);
    const bool right = error <= TOLERANCE;
    if (rank == 0) {
        printf("%.3g cell updates a second (%.2f s)\n", pow(heat->n, 3) * heat->steps / seconds, seconds);
        printf("error against the exact solution: %.2e (at most %.0e): %s\n", error, TOLERANCE,
               right ? "passed" : "FAILED");
    }
    tsr_plan_release(heat->step);
    tsr_tensor *tensors[] = {heat->first, heat->basis, heat->decay, heat->scalar};
    for (int i = 0; i < 4; i++) tsr_tensor_release(tensors[i]);
    tsr_context_release(ctx);
    return right;
}

int main(int argc, char **argv)
{
    if (!launch_start("heat3d", &argc, &argv)) return EXIT_FAILURE;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    problem heat = {.n = 160, .steps = 500};
    int status = EXIT_SUCCESS;
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        if (rank == 0) fputs(usage, stdout);
    } else if (!read_arguments(argc, argv, &heat)) {
        if (rank == 0) fputs(usage, stderr);
        status = EXIT_USAGE;
    } else if (!solve(&heat)) {
        status = EXIT_FAILURE;
    }
    MPI_Finalize();
    return status;
}
