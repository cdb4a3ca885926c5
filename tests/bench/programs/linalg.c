/* Linear algebra in float64. The words are TASK BATCH ROWS COLUMNS, and then any of these sides:
 *
 *     tessera      with operands in the default layout, and all its copies timed
 *     replicated   the same with operands that every rank holds
 *     LAPACK       on every rank
 *     ScaLAPACK    at the best of many settings, or as ScaLAPACK=N at setting N
 *
 * The libraries start from their own layout with their work memory ready, and restoring the matrix that they overwrite
 * is not timed. The checksum is the sum of the sizes of x, L, R, the eigenvalues or the singular values. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends/native/lapack.h"
#include "dist/ops/linalg/scalapack/calls.h"
#include "tests/bench/support/bench.h"

tsr_getrf dgetrf_;
tsr_getrs dgetrs_;
tsr_potrf dpotrf_;
tsr_geqrf dgeqrf_;
tsr_orgqr dorgqr_;

enum task { SOLVE, CHOLESKY, QR, EIGH, SVD, TASKS };
static const char *const task_names[TASKS] = {"solve", "cholesky", "qr", "eigh", "svd"};
static const char *const programs[TASKS] = {"r = linalg.solve(a, b)", "r = linalg.cholesky(a)", "q, r = linalg.qr(a)",
                                            "r, q = linalg.eigh(a)", "q, r, v = linalg.svd(a, False)"};
static const int ONE = 1;

static struct {
    bench_work work;
    enum task task;
    int batch, m, n;
} job;

/* peers/linalg_peer.py has the same formula. The rows of a batch are numbered on. */
static double entry(int64_t i, int64_t j)
{
    const int64_t residue = ((i + 1) * (j + 1) * 7919 + (i + j) * (i + j) * 104729) % 1000003;
    const double noise = (double)(residue * residue % 999983) / 999983 - 0.5;
    return noise + (job.task == CHOLESKY && i % job.m == j ? job.n : 0);
}

typedef struct side {
    const char *name;
    void (*restore)(struct side *self);
    void (*run)(struct side *self);
    double (*checksum)(struct side *self);
    double best;
    char note[100];

    tsr_context *ctx;
    tsr_plan *plan;

    int context, block, grid[2], place[2], own[2], form[9], side_form[9], square_form[9], length;
    const char *uplo;
    double *given, *a, *b, *values, *left, *right, *work, r_sum;
    int *integers;
} side;

static tsr_plan *run_text(tsr_context *ctx, const char *text, const char *name, tsr_tensor *input)
{
    tsr_plan *plan = NULL;
    bench_ok(tsr_plan_create(ctx, text, &plan));
    bench_ok(tsr_plan_bind(plan, name, input));
    bench_ok(tsr_plan_run(plan));
    tsr_tensor_release(input);
    return plan;
}

static void run_tessera(side *self)
{
    bench_ok(tsr_plan_run(self->plan));
    bench_ok(tsr_sync(self->ctx));
}

static double sum_tessera(side *self)
{
    tsr_tensor *r = NULL, *total = NULL;
    bench_ok(tsr_plan_get(self->plan, "r", &r));
    tsr_plan *plan = run_text(self->ctx, "total = abs(r).sum()", "r", r);
    double sum = 0;
    bench_ok(tsr_plan_get(plan, "total", &total));
    bench_ok(tsr_tensor_get(total, TSR_ROW_MAJOR, &sum));
    return job.work.rank == 0 ? sum : 0;
}

static tsr_tensor *make_tensor(tsr_context *ctx, int columns, bool is_ones, bool is_replicated)
{
    const int64_t shape[] = {job.batch, job.m, columns};
    const int skipped = job.batch == 1;
    int64_t offset[3] = {0}, extent[3] = {1};
    tsr_tensor *tensor = NULL;
    double *data = NULL;
    tsr_layout *layout = NULL;
    const int wholes[] = {TSR_WHOLE, TSR_WHOLE, TSR_WHOLE};
    const int *parts = is_replicated ? wholes : NULL;
    bench_ok(tsr_layout_create(ctx, 3 - skipped, shape + skipped, parts, TSR_ROW_MAJOR, &layout));
    bench_ok(tsr_tensor_create_in(ctx, TSR_FLOAT64, layout, &tensor));
    bench_ok(tsr_layout_block(tsr_tensor_layout(tensor), job.work.rank, offset + skipped, extent + skipped));
    bench_ok(tsr_shared_write(tsr_tensor_local(tensor), TSR_HOST, (void **)&data));
    for (int64_t k = offset[0]; k < offset[0] + extent[0]; k++)
        for (int64_t i = offset[1]; i < offset[1] + extent[1]; i++)
            for (int64_t j = offset[2]; j < offset[2] + extent[2]; j++) *data++ = is_ones ? 1 : entry(k * job.m + i, j);
    return tensor;
}

static side start_tessera(const char *name)
{
    side self = {name, NULL, run_tessera, sum_tessera, .best = INFINITY};
    const tsr_context_options options = {sizeof options, .device = job.work.device, .threads = job.work.threads};
    const tsr_status status = tsr_context_create(MPI_COMM_WORLD, &options, &self.ctx);
    if (status == TSR_ERR_DEVICE) {
        MPI_Finalize();
        exit(BENCH_SKIPPED);
    }
    bench_ok(status);
    bench_ok(tsr_plan_create(self.ctx, programs[job.task], &self.plan));
    bench_ok(tsr_plan_bind(self.plan, "a", make_tensor(self.ctx, job.n, false, *name == 'r')));
    if (job.task == SOLVE) bench_ok(tsr_plan_bind(self.plan, "b", make_tensor(self.ctx, 1, true, *name == 'r')));
    /* A run makes its results while the last run's are held, so the second still touches new memory. */
    for (int run = 0; run < 2; run++) run_tessera(&self);
    return self;
}

static int64_t global_index(const side *self, int axis, int64_t local)
{
    return (local / self->block * self->grid[axis] + self->place[axis]) * self->block + local % self->block;
}

static int own_count(const side *self, int axis, int extent)
{
    int count = 0;
    while (global_index(self, axis, count) < extent) count++;
    return count;
}

static double *doubles(int64_t count)
{
    return bench_allocate((size_t)(count + 1) * sizeof(double));
}

/* LAPACK's layout is that of a grid of one rank. */
static void make_arrays(side *self)
{
    self->own[0] = own_count(self, 0, job.m);
    self->own[1] = own_count(self, 1, job.n);
    const int64_t count = (int64_t)self->own[0] * self->own[1];
    self->given = doubles(count);
    for (int64_t j = 0; j < self->own[1]; j++)
        for (int64_t i = 0; i < self->own[0]; i++)
            self->given[j * self->own[0] + i] = entry(global_index(self, 0, i), global_index(self, 1, j));
    self->a = doubles(count);
    self->b = doubles(job.m);
    self->values = doubles(job.n);
    self->left = doubles(job.task >= EIGH ? count : 0);
    self->right = doubles(job.task == SVD ? (int64_t)job.n * job.n : 0);
    self->integers = bench_allocate((size_t)(job.m + 16 * job.n + 1024) * sizeof(int));
}

static void restore(side *self)
{
    memcpy(self->a, self->given, (size_t)self->own[0] * (size_t)self->own[1] * sizeof(double));
    for (int i = 0; i < job.m && job.task == SOLVE; i++) self->b[i] = 1;
}

static double sum_triangle(const side *self, bool is_upper)
{
    double sum = 0;
    for (int64_t j = 0; j < self->own[1]; j++)
        for (int64_t i = 0; i < self->own[0] && global_index(self, 0, i) < job.n; i++) {
            const int64_t above = global_index(self, 1, j) - global_index(self, 0, i);
            if (is_upper ? above >= 0 : above <= 0) sum += fabs(self->a[j * self->own[0] + i]);
        }
    return sum;
}

/* Every rank makes a bare LAPACK call, as every rank of Tessera does, and the first one's counts. */
static double sum_library(side *self)
{
    const bool is_copy = self->grid[0] * self->grid[1] == 1 || job.task >= EIGH;
    if (is_copy && job.work.rank > 0) return 0;
    if (job.task == CHOLESKY) return sum_triangle(self, *self->uplo == 'U');
    double sum = job.task == QR ? self->r_sum : 0;
    for (int i = 0; i < self->own[0] && job.task == SOLVE && self->place[1] == 0; i++) sum += fabs(self->b[i]);
    for (int i = 0; i < job.n && job.task >= EIGH; i++) sum += fabs(self->values[i]);
    return sum;
}

static void run_lapack(side *s)
{
    const int *m = &job.m, *n = &job.n, integer_count = 16 * job.n;
    int info = 0;
    if (job.task == SOLVE) {
        dgetrf_(n, n, s->a, n, s->integers, &info);
        dgetrs_("N", n, &ONE, s->a, n, s->integers, s->b, n, &info, 1);
    } else if (job.task == CHOLESKY) {
        dpotrf_(s->uplo, n, s->a, n, &info, 1);
    } else if (job.task == QR) {
        dgeqrf_(m, n, s->a, m, s->values, s->work, &s->length, &info);
        if (s->r_sum == 0) s->r_sum = sum_triangle(s, true);
        dorgqr_(m, n, n, s->a, m, s->values, s->work, &s->length, &info);
    } else if (job.task == EIGH) {
        dsyevd_("V", s->uplo, n, s->a, n, s->values, s->work, &s->length, s->integers, &integer_count, &info, 1, 1);
    } else {
        dgesdd_("S", m, n, s->a, m, s->values, s->left, m, s->right, n, s->work, &s->length, s->integers, &info, 1);
    }
    if (info != 0) bench_fail("LAPACK failed");
}

static side start_lapack(void)
{
    side self = {"LAPACK", restore, run_lapack, sum_library, INFINITY, .block = 1, .grid = {1, 1}, .uplo = "L"};
    make_arrays(&self);
    self.length = 5 * job.n * job.n + 200 * job.m;
    self.work = doubles(self.length);
    return self;
}

static double sample(side *self)
{
    if (self->restore) self->restore(self);
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = -MPI_Wtime();
    self->run(self);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    self->best = fmin(self->best, seconds);
    return seconds;
}

#ifdef HAS_SCALAPACK
#define AT(array, form) array, &ONE, &ONE, form

static void run_scalapack(side *s)
{
    const int *m = &job.m, *n = &job.n, integer_count = 16 * job.n;
    int info = 0;
    if (job.task == SOLVE) {
        pdgetrf_(n, n, AT(s->a, s->form), s->integers, &info);
        pdgetrs_("N", n, &ONE, AT(s->a, s->form), s->integers, AT(s->b, s->side_form), &info, 1);
    } else if (job.task == CHOLESKY) {
        pdpotrf_(s->uplo, n, AT(s->a, s->form), &info, 1);
    } else if (job.task == QR) {
        pdgeqrf_(m, n, AT(s->a, s->form), s->values, s->work, &s->length, &info);
        if (s->r_sum == 0) s->r_sum = sum_triangle(s, true);
        pdorgqr_(m, n, n, AT(s->a, s->form), s->values, s->work, &s->length, &info);
    } else if (job.task == EIGH) {
        pdsyevd_("V", s->uplo, n, AT(s->a, s->form), s->values, AT(s->left, s->form), s->work, &s->length, s->integers,
                 &integer_count, &info, 1, 1);
    } else {
        pdgesvd_("V", "V", m, n, AT(s->a, s->form), s->values, AT(s->left, s->form), AT(s->right, s->square_form),
                 s->work, &s->length, &info, 1, 1);
    }
    if (info != 0) bench_fail("ScaLAPACK failed");
}

/* Setting s has blocks of 8 << s / 4, the ranks along side s % 2, and the upper triangle if s / 2 is odd. */
static side start_setting(int setting)
{
    side self = {"ScaLAPACK",    restore,
                 run_scalapack,  sum_library,
                 INFINITY,       .block = 8 << setting / 4,
                 .grid = {1, 1}, .uplo = setting / 2 % 2 ? "U" : "L"};
    self.grid[setting % 2] = job.work.ranks;
    self.place[setting % 2] = job.work.rank;
    self.context = Csys2blacs_handle(MPI_COMM_WORLD);
    Cblacs_gridinit(&self.context, "R", self.grid[0], self.grid[1]);
    make_arrays(&self);
    const int form[] = {1, self.context, job.m, job.n, self.block, self.block, 0, 0, self.own[0]};
    memcpy(self.form, form, sizeof form);
    memcpy(self.side_form, form, sizeof form);
    memcpy(self.square_form, form, sizeof form);
    self.side_form[3] = 1;
    self.square_form[2] = self.square_form[8] = job.n;
    self.length =
        (job.task >= EIGH ? 3 * self.own[0] * self.own[1] : 0) + 2 * (self.own[0] + 4 * job.n + 512) * self.block;
    self.work = doubles(job.task >= QR ? self.length : 0);
    snprintf(self.note, sizeof self.note, "setting %d: blocks of %d on %d x %d ranks, triangle %s", setting, self.block,
             self.grid[0], self.grid[1], self.uplo);
    return self;
}

static void release_setting(const side *self)
{
    void *const arrays[] = {self->given, self->a,     self->b,    self->values,
                            self->left,  self->right, self->work, self->integers};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) free(arrays[i]);
    Cblacs_gridexit(self->context);
}

static side start_scalapack(const char *word)
{
    enum { SETTINGS = 24, FIRST_SQUARE_SETTING = 8, TALL_SETTINGS = 16 };
    if (strchr(word, '=')) return start_setting((int)strtol(strchr(word, '=') + 1, NULL, 10));
    const bool is_tall = job.m > job.n, has_triangle = job.task == CHOLESKY || job.task == EIGH;
    int best = 0;
    double least = INFINITY;
    for (int setting = is_tall ? 0 : FIRST_SQUARE_SETTING; setting < (is_tall ? TALL_SETTINGS : SETTINGS); setting++) {
        if ((setting / 2 % 2 && !has_triangle) || (is_tall && setting % 2)) continue;
        side trial = start_setting(setting);
        if (sample(&trial) < least) best = setting;
        least = fmin(least, trial.best);
        release_setting(&trial);
    }
    return start_setting(best);
}
#else
static side start_scalapack(const char *word)
{
    (void)word;
    MPI_Finalize();
    exit(BENCH_SKIPPED);
}
#endif

int main(int argc, char **argv)
{
    enum { MOST_SIDES = 16 };
    job.work = bench_start(argc, argv);
    char **words = job.work.words;
    while (job.task < SVD && strcmp(words[0], task_names[job.task]) != 0) job.task++;
    job.batch = (int)strtol(words[1], NULL, 10);
    job.m = (int)strtol(words[2], NULL, 10);
    job.n = (int)strtol(words[3], NULL, 10);
    side sides[MOST_SIDES];
    int count = 0;
    for (words += 4; *words && count < MOST_SIDES; words++)
        sides[count++] = **words == 'S'   ? start_scalapack(*words)
                         : **words == 'L' ? start_lapack()
                                          : start_tessera(*words);
    const char *setting = getenv("BENCH_SECONDS");
    for (double left = count * (setting ? strtod(setting, NULL) : 1); left > 0;)
        for (int i = 0; i < count; i++) left -= sample(&sides[i]);
    for (side *each = sides; each < sides + count; each++) {
        double sum = each->checksum(each);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (job.work.rank == 0)
            printf("{\"side\": \"%s\", \"seconds\": %.6g, \"note\": \"%s\", \"checksum\": [%.17g, %.17g]}\n",
                   each->name, each->best, each->note, sum, sum);
    }
    MPI_Finalize();
    return 0;
}
