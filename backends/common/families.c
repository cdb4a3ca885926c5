/* Bounding the kernels that are compiled for one family of texts, as in a loop over `a[:i]` or over selections.
 *
 * The first members are compiled with constants. For later ones, the sizes that have been seen to change are arguments.
 * The idea is that of torch.compile's automatic dynamic shapes. */
#include <stdlib.h>

#include "backends/common/queue.h"
#include "kernels/gpu/sizes.h"

enum {
    CONSTANT_MEMBERS = 2,
    MOST_FAMILIES = 1024,
    ARGUMENT_BYTES = 1024 /* Every OpenCL device gives a kernel this much. */
};

typedef struct tsr_queue_family {
    struct tsr_queue_family *next;
    tsr_sizes *pattern;
    int constant_count;
    tsr_hash constant[CONSTANT_MEMBERS]; /* These hash the sizes of the first members. */
} family;

static void free_from(family **link)
{
    while (*link) {
        family *gone = *link;
        *link = gone->next;
        free(gone->pattern);
        free(gone);
    }
}

void tsr_queue_forget_families(tsr_queue *queue)
{
    free_from(&queue->families);
}

/* Take a family off the queue's list, or return NULL. */
static family *take_known(tsr_queue *queue, tsr_hash wanted)
{
    family **link = &queue->families;
    for (int place = 1; *link && !tsr_hash_equal((*link)->pattern->family, wanted); place++) {
        if (place == MOST_FAMILIES) free_from(&(*link)->next);
        link = &(*link)->next;
    }
    family *known = *link;
    if (known) *link = known->next;
    return known;
}

static family *create_family(const char *source)
{
    family *made = calloc(1, sizeof *made);
    if (made) made->pattern = tsr_sizes_read(source);
    if (made && !made->pattern) free_from(&made);
    return made;
}

static bool keeps_constants(family *self, const tsr_sizes *sizes)
{
    tsr_hash member = {0};
    tsr_hash_numbers(&member, sizes->count, sizes->at);
    for (int i = 0; i < self->constant_count; i++)
        if (tsr_hash_equal(self->constant[i], member)) return true;
    if (self->constant_count == CONSTANT_MEMBERS) return false;
    self->constant[self->constant_count++] = member;
    return true;
}

tsr_status tsr_queue_request_sized(tsr_queue *queue, const tsr_text *source, unsigned dtypes, size_t argument_bytes,
                                   tsr_sized_kernel *out)
{
    TSR_TRY(tsr_text_status(source));
    tsr_sizes *sizes = tsr_sizes_read(source->data);
    family *self = sizes ? take_known(queue, sizes->family) : NULL;
    if (sizes && !self) self = create_family(source->data);
    if (!self) {
        free(sizes);
        return tsr_fail(TSR_ERR_MEMORY, "out of host memory for the sizes of a kernel");
    }
    self->next = queue->families;
    queue->families = self;
    const int changing = tsr_sizes_widen(self->pattern, sizes);
    const bool fits = changing <= TSR_MOST_SIZES && argument_bytes + changing * sizeof(int64_t) <= ARGUMENT_BYTES;
    out->size_count = keeps_constants(self, sizes) || !fits ? 0 : changing;
    free(sizes);
    if (out->size_count == 0) return tsr_queue_request(queue, source, dtypes, &out->function);

    tsr_text general = {0};
    tsr_sizes_generalize(&general, source->data, self->pattern, out->sizes);
    const tsr_status status = tsr_queue_request(queue, &general, dtypes, &out->function);
    tsr_text_free(&general);
    return status;
}

tsr_status tsr_queue_dispatch_sized(tsr_queue *queue, const tsr_sized_kernel *kernel, const tsr_dispatch *dispatch)
{
    if (kernel->size_count == 0) return tsr_queue_dispatch(queue, kernel->function, dispatch);
    int64_t block[ARGUMENT_BYTES / sizeof(int64_t)];
    const size_t size_bytes = kernel->size_count * sizeof *kernel->sizes;
    memcpy(block, dispatch->block, dispatch->block_bytes);
    memcpy((char *)block + dispatch->block_bytes, kernel->sizes, size_bytes);
    tsr_dispatch whole = *dispatch;
    whole.block = block;
    whole.block_bytes += size_bytes;
    return tsr_queue_dispatch(queue, kernel->function, &whole);
}
