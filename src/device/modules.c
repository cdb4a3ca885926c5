#include "src/device/modules.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "src/base/error.h"

tsr_status tsr_module_find(const char *name, const char *symbol, const void **out)
{
    static const char in_this_library = 0;
    Dl_info library = {0};
    dladdr(&in_this_library, &library);
    const char *slash = library.dli_fname ? strrchr(library.dli_fname, '/') : NULL;
    if (!slash) return tsr_fail(TSR_ERR_UNSUPPORTED, "the folder of the Tessera library is unknown");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/tessera/tessera_%s.so", (int)(slash - library.dli_fname), library.dli_fname,
             name);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *found = module ? dlsym(module, symbol) : NULL;
    if (!found) return tsr_fail(TSR_ERR_UNSUPPORTED, "%s", dlerror());
    *out = found;
    return TSR_OK;
}
