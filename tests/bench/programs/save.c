/* Race saving a new file against each rank's plain write of its block: save FOLDER NAME, where NAME is a file's or
 * "checkpoint". A checkpoint is flushed to the disk, and so is then the plain write. Removing files is not timed. */
#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/bench/support/bench.h"

enum { SIDE = 320, ROUNDS = 7 };

typedef struct race {
    int rank;
    bool is_checkpoint;
    const char *name;
    tsr_tensor *field;
} race;

static void write_plainly(void *state)
{
    const race *self = state;
    tsr_shared *block = tsr_tensor_local(self->field);
    const void *data = NULL;
    bench_ok(tsr_shared_read(block, TSR_HOST, &data));
    const int64_t bytes = tsr_shared_count(block) * (int64_t)sizeof(double);
    const int file = open("plain", O_WRONLY | O_CREAT, 0600);
    if (file < 0 || pwrite(file, data, (size_t)bytes, self->rank * bytes) != bytes ||
        (self->is_checkpoint && fdatasync(file) != 0) || close(file) != 0)
        bench_fail("the plain write failed");
}

static void save(void *state)
{
    const race *self = state;
    bench_ok(self->is_checkpoint ? tsr_checkpoint_save(tsr_tensor_context(self->field), self->name, 0, 1,
                                                       (const char *[]){"u"}, (const tsr_tensor *[]){self->field})
                                 : tsr_tensor_save(self->field, self->name));
}

static int remove_below(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind;
    return walk->level > 0 ? remove(path) : 0;
}

static void enter_new_folder(const char *parent, int rank, char *folder, int size)
{
    snprintf(folder, (size_t)size, "%s/save-XXXXXX", parent);
    if (rank == 0 && !mkdtemp(folder)) bench_fail("cannot make a folder");
    MPI_Bcast(folder, size, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (chdir(folder) != 0) bench_fail("cannot enter the folder");
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    if (!work.words[0] || !work.words[1]) bench_fail("usage: save ABSOLUTE_FOLDER NAME");
    race self = {work.rank, strcmp(work.words[1], "checkpoint") == 0, work.words[1], NULL};
    tsr_context *ctx = NULL;
    char folder[4096];
    bench_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .device = "native"), &ctx));
    bench_ok(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(SIDE, SIDE, SIDE), &self.field));
    bench_ok(tsr_random(self.field, 1));
    enter_new_folder(work.words[0], work.rank, folder, sizeof folder);
    const bench_side sides[] = {{.name = "plain write", .state = &self, .run = write_plainly},
                                {.name = "tessera", .state = &self, .run = save}};
    double best[] = {INFINITY, INFINITY};
    for (int i = 0; i < 2 * ROUNDS; i++) {
        best[i % 2] = fmin(best[i % 2], bench_sample(&sides[i % 2], 1));
        if (work.rank == 0 && nftw(".", remove_below, 8, FTW_DEPTH | FTW_PHYS) != 0) bench_fail("cannot clear up");
    }
    for (int i = 0; i < 2 && work.rank == 0; i++)
        printf("{\"side\": \"%s\", \"seconds\": %.6g}\n", sides[i].name, best[i]);
    if (work.rank == 0) rmdir(folder);
    tsr_tensor_release(self.field);
    tsr_context_release(ctx);
    MPI_Finalize();
    return 0;
}
