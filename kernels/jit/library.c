#include "kernels/jit/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernels/jit/whole_file.h"
#include "src/base/hash.h"

static bool lies_within(uint64_t offset, uint64_t length, size_t bytes)
{
    return offset <= bytes && length <= bytes - offset;
}

/* The loader maps a library without looking at its length, and a missing page is then a SIGBUS. Linkers write the
 * table of sections after all that is loaded, so a library is whole if the table and all that it lists are there. */
static bool is_whole(const char *image, size_t bytes)
{
    ElfW(Ehdr) header;
    ElfW(Shdr) section;
    if (bytes < sizeof header) return false;
    memcpy(&header, image, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_shentsize != sizeof section) return false;
    if (header.e_shnum < 2 || !lies_within(header.e_shoff, header.e_shnum * sizeof section, bytes)) return false;
    for (int i = 1; i < header.e_shnum; i++) { /* The first section is all zeros. */
        memcpy(&section, image + header.e_shoff + i * sizeof section, sizeof section);
        if (section.sh_type == SHT_NULL) return false;
        if (section.sh_type != SHT_NOBITS && !lies_within(section.sh_offset, section.sh_size, bytes)) return false;
    }
    return true;
}

/* The loader answers a path that it has seen with the library that it had then, and descriptors are reused. So the
 * path also spells out the library's hash, with "/." for a 1 and "/" for a 0, which lead to the same file. It has the
 * process's number in place of "self", which a debugger would take for its own. */
static bool name_copy(int copy, tsr_hash hash, char path[static PATH_MAX])
{
    if (!realpath("/proc/self/fd", path)) return false;
    char *end = path + strlen(path);
    const uint64_t words[] = {hash.low, hash.high};
    for (int bit = 0; bit < 128; bit++) {
        const bool is_set = words[bit / 64] >> bit % 64 & 1;
        end = stpcpy(end, is_set ? "/." : "/");
    }
    snprintf(end, (size_t)(path + PATH_MAX - end), "/%d", copy);
    return true;
}

static void *open_copy(const void *image, size_t bytes)
{
    const int copy = tsr_memory_file(image, bytes);
    if (copy < 0) return NULL;
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, image, bytes);
    char path[PATH_MAX];
    void *handle = name_copy(copy, hash, path) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    close(copy);
    return handle;
}

bool tsr_library_load(const void *image, size_t bytes, const char *name, tsr_library *out)
{
    void *handle = is_whole(image, bytes) ? open_copy(image, bytes) : NULL;
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (symbol) {
        *out = (tsr_library){.handle = handle, .bytes = bytes};
        memcpy(&out->function, &symbol, sizeof symbol);
    } else if (handle) {
        dlclose(handle);
    }
    return symbol != NULL;
}

void tsr_library_close(tsr_library *library)
{
    if (library->handle) dlclose(library->handle);
    *library = (tsr_library){0};
}
