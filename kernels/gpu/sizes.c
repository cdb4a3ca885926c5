#include "kernels/gpu/sizes.h"

#include <stdlib.h>
#include <string.h>

static const char OPENING[] = "TSR_SIZE(";

/* Where the next size starts, or NULL. If there is one, `*rest` moves past it. */
static const char *next_size(const char **rest, int64_t *size)
{
    const char *found = strstr(*rest, OPENING);
    char *closing = NULL;
    if (!found) return NULL;
    *size = strtoll(found + strlen(OPENING), &closing, 10);
    *rest = closing + 1;
    return found;
}

tsr_sizes *tsr_sizes_read(const char *source)
{
    int count = 0;
    int64_t size = 0;
    for (const char *rest = source; next_size(&rest, &size);) count++;
    tsr_sizes *sizes = calloc(1, sizeof *sizes + (size_t)count * sizeof *sizes->at);
    if (!sizes) return NULL;
    for (; sizes->count < count; sizes->count++) {
        const char *start = source, *end = next_size(&source, &sizes->at[sizes->count]);
        tsr_hash_bytes(&sizes->family, start, (size_t)(end - start));
    }
    tsr_hash_bytes(&sizes->family, source, strlen(source));
    return sizes;
}

int tsr_sizes_widen(tsr_sizes *pattern, const tsr_sizes *other)
{
    int count = 0;
    for (int i = 0; i < pattern->count; i++) {
        if (pattern->at[i] != other->at[i]) pattern->at[i] = TSR_ANY_SIZE;
        count += pattern->at[i] == TSR_ANY_SIZE;
    }
    return count;
}

void tsr_sizes_generalize(tsr_text *text, const char *source, const tsr_sizes *pattern, int64_t *arguments)
{
    int count = 0;
    for (int i = 0; i < pattern->count; i++) count += pattern->at[i] == TSR_ANY_SIZE;
    tsr_text_add(text, "#undef TSR_SIZES\n#define TSR_SIZES tsr_int64 size[%d];\n", count);
    const char *unwritten = source;
    for (int i = 0, taken = 0; taken < count; i++) {
        const char *start = next_size(&source, &arguments[taken]);
        if (pattern->at[i] != TSR_ANY_SIZE) continue;
        tsr_text_add(text, "%.*sgiven.size[%d]", (int)(start - unwritten), unwritten, taken++);
        unwritten = source;
    }
    tsr_text_add(text, "%s#undef TSR_SIZES\n#define TSR_SIZES\n", unwritten);
}
