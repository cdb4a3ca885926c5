/* A solver of -laplace(u) = f on the unit square, which keeps its own decomposition and ghosted arrays, and hands its
 * conjugate-gradient loop to Tessera. It then checks the answer with its own loops, and fails if that is wrong.
 *
 *     mpirun -np 4 poisson [POINTS_A_SIDE]
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tessera/tessera.h>

/* The solver's own part. */

typedef struct grid {
    MPI_Comm comm; /* Cartesian */
    int64_t points, first[2], count[2];
    double spacing;
    double *u, *p, *f; /* the solution, the search direction and the source, each within one layer of ghosts */
} grid;

static _Noreturn void stop(const char *why)
{
    fprintf(stderr, "poisson: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static int64_t at(const grid *g, int64_t i, int64_t j)
{
    return (i + 1) * (g->count[1] + 2) + j + 1;
}

static double coordinate(const grid *g, int axis, int64_t index)
{
    return (double)(g->first[axis] + index + 1) * g->spacing;
}

/* The 5-point stencil is exact for cubics, so any difference from this is the solver's own error. */
static double exact(const grid *g, int64_t i, int64_t j)
{
    const double x = coordinate(g, 0, i);
    const double y = coordinate(g, 1, j);
    return 1 + x * x * x + x * y * y;
}

static int is_boundary(const grid *g, int64_t i, int64_t j)
{
    return g->first[0] + i < 0 || g->first[0] + i == g->points || g->first[1] + j < 0 || g->first[1] + j == g->points;
}

static double *allocate(const grid *g)
{
    double *array = calloc((size_t)((g->count[0] + 2) * (g->count[1] + 2)), sizeof *array);
    if (!array) stop("out of memory");
    return array;
}

static grid set_up(int64_t points)
{
    grid g = {.points = points, .spacing = 1 / (double)(points + 1)};
    int ranks = 0;
    int parts[2] = {0, 0};
    int periodic[2] = {0, 0};
    int place[2];
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, parts);
    MPI_Cart_create(MPI_COMM_WORLD, 2, parts, periodic, 1, &g.comm);
    MPI_Cart_get(g.comm, 2, parts, periodic, place);
    for (int axis = 0; axis < 2; axis++) {
        g.first[axis] = points * place[axis] / parts[axis];
        g.count[axis] = points * (place[axis] + 1) / parts[axis] - g.first[axis];
    }
    g.u = allocate(&g);
    g.p = allocate(&g);
    g.f = allocate(&g);
    for (int64_t i = -1; i <= g.count[0]; i++)
        for (int64_t j = -1; j <= g.count[1]; j++) {
            g.u[at(&g, i, j)] = is_boundary(&g, i, j) ? exact(&g, i, j) : 0;
            g.f[at(&g, i, j)] = -8 * coordinate(&g, 0, i);
        }
    return g;
}

/* The largest error and residual. The ghosts of `u` are up to date. */
static void measure(const grid *g, double largest[2])
{
    const double *u = g->u;
    largest[0] = largest[1] = 0;
    for (int64_t i = 0; i < g->count[0]; i++)
        for (int64_t j = 0; j < g->count[1]; j++) {
            const double around = u[at(g, i - 1, j)] + u[at(g, i + 1, j)] + u[at(g, i, j - 1)] + u[at(g, i, j + 1)];
            const double here[] = {u[at(g, i, j)] - exact(g, i, j),
                                   g->spacing * g->spacing * g->f[at(g, i, j)] + around - 4 * u[at(g, i, j)]};
            for (int k = 0; k < 2; k++) largest[k] = isnan(here[k]) ? INFINITY : fmax(largest[k], fabs(here[k]));
        }
    MPI_Allreduce(MPI_IN_PLACE, largest, 2, MPI_DOUBLE, MPI_MAX, g->comm);
}

/* Tessera's part. U and P are u and p with their boundary values, which the solver left in the ghosts. */

static const char conjugate_gradients[] =
    "u = U[1:-1, 1:-1]\n"
    "p = P[1:-1, 1:-1]\n"
    "r = h * h * f + U[:-2, 1:-1] + U[2:, 1:-1] + U[1:-1, :-2] + U[1:-1, 2:] - 4 * u\n"
    "p[...] = r\n"
    "first = sum(r * r)\n"
    "current = first\n"
    "for iteration in range(1, 10 * u.shape[0] + 1):\n"
    "    q = 4 * p - P[:-2, 1:-1] - P[2:, 1:-1] - P[1:-1, :-2] - P[1:-1, 2:]\n"
    "    alpha = current / sum(p * q)\n"
    "    u += alpha * p\n"
    "    r -= alpha * q\n"
    "    previous, current = current, sum(r * r)\n"
    "    if current <= 1e-26 * first:\n"
    "        break\n"
    "    p[...] = r + current / previous * p\n"
    "print('iterations:', iteration)\n";

static void check(tsr_status status)
{
    if (status != TSR_OK) stop(tsr_error_message());
}

/* The offsets and the global shape follow from the Cartesian communicator. */
static tsr_tensor *adopt(tsr_context *ctx, const grid *g, double *array)
{
    tsr_tensor *tensor = NULL;
    check(tsr_tensor_adopt(ctx, TSR_FLOAT64, 2, NULL, NULL, g->count, array,
                           TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {1, 1}, .ghosts_after = {1, 1}), &tensor));
    return tensor;
}

static void bind_with_ghosts(tsr_plan *plan, const char *name, const tsr_tensor *tensor)
{
    tsr_tensor *view = NULL;
    check(tsr_tensor_with_ghosts(tensor, &view));
    check(tsr_plan_bind(plan, name, view));
    tsr_tensor_release(view);
}

/* Leaves the solution in `g->u`, with its ghosts filled. */
static void solve(const grid *g)
{
    tsr_context *ctx = NULL;
    check(tsr_context_create(g->comm, NULL, &ctx));
    tsr_tensor *u = adopt(ctx, g, g->u);
    tsr_tensor *p = adopt(ctx, g, g->p);
    tsr_tensor *f = adopt(ctx, g, g->f);

    tsr_plan *plan = NULL;
    check(tsr_plan_create(ctx, conjugate_gradients, &plan));
    bind_with_ghosts(plan, "U", u);
    bind_with_ghosts(plan, "P", p);
    check(tsr_plan_bind(plan, "f", f));
    check(tsr_plan_set(plan, "h", tsr_number_real(g->spacing)));
    check(tsr_plan_run(plan));
    tsr_plan_release(plan);

    tsr_halo *halo = NULL;
    check(tsr_halo_create(1, &u, NULL, &halo));
    check(tsr_halo_exchange(halo, TSR_HALO_FILL));
    tsr_halo_release(halo);

    check(tsr_sync(ctx));
    tsr_tensor_release(f);
    tsr_tensor_release(p);
    tsr_tensor_release(u);
    tsr_context_release(ctx);
}

int main(int argc, char **argv)
{
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    const long points = argc > 1 ? strtol(argv[1], NULL, 10) : 75;
    if (argc > 2 || points < 1 || points > 1000000) stop("usage: poisson [POINTS_A_SIDE], from 1 to 1000000");
    grid g = set_up(points);
    solve(&g);

    double largest[2];
    int rank = 0;
    measure(&g, largest);
    MPI_Comm_rank(g.comm, &rank);
    if (rank == 0) printf("largest error: %.3g\nlargest residual: %.3g\n", largest[0], largest[1]);
    free(g.u);
    free(g.p);
    free(g.f);
    MPI_Comm_free(&g.comm);
    MPI_Finalize();
    return largest[0] < 1e-9 && largest[1] < 1e-10 ? EXIT_SUCCESS : EXIT_FAILURE;
}
