#include "tests/support/hooks.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct request {
    const char *library, *name;
    test_function *replacement;
    int found;
} request;

/* The loader describes memory by numbers. */
static void *at(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static uintptr_t dynamic_value(const struct dl_phdr_info *object, int tag)
{
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
        for (const Elf64_Dyn *entry = at(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr); entry->d_tag; entry++)
            if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
}

static void replace_in(const struct dl_phdr_info *object, int table_tag, int size_tag, request *job)
{
    const Elf64_Rela *imports = at(dynamic_value(object, table_tag));
    const Elf64_Sym *symbols = at(dynamic_value(object, DT_SYMTAB));
    const char *names = at(dynamic_value(object, DT_STRTAB));
    const size_t count = dynamic_value(object, size_tag) / sizeof *imports, page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; imports && symbols && names && i < count; i++) {
        if (strcmp(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name, job->name) != 0) continue;
        const uintptr_t slot = object->dlpi_addr + imports[i].r_offset;
        if (mprotect(at(slot / page * page), page, PROT_READ | PROT_WRITE) != 0) abort();
        memcpy(at(slot), (const void *)&job->replacement, sizeof job->replacement);
        job->found++;
    }
}

static int visit(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    const char *file = strrchr(object->dlpi_name, '/');
    if (!file || !strstr(file, ((request *)argument)->library)) return 0;
    replace_in(object, DT_JMPREL, DT_PLTRELSZ, argument);
    replace_in(object, DT_RELA, DT_RELASZ, argument);
    return 0;
}

int test_hook(const char *library, const char *name, test_function *replacement)
{
    request job = {library, name, replacement, 0};
    dl_iterate_phdr(visit, &job);
    return job.found;
}
