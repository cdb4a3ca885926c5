#include <dlfcn.h>
#include <stdio.h>

#include "backends/cuda/driver.h"

bool tsr_cuda_load_library(const char *name, int version, const tsr_cuda_call *calls)
{
    char file[64];
    snprintf(file, sizeof file, "lib%s.so.%d", name, version);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    bool is_complete = library != NULL;
    for (const tsr_cuda_call *call = calls; is_complete && call->name; call++) {
        void *address = dlsym(library, call->name);
        memcpy(call->pointer, &address, sizeof address);
        is_complete = address != NULL;
    }
    return is_complete;
}
