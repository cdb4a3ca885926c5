/* Any bytes are loaded as an .npy file that has all its elements, or else refused by name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tessera/core.h>
#include <unistd.h>

#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static tsr_context *ctx;
    if (!ctx && tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "native"), &ctx) != TSR_OK)
        abort();
    const int file = memfd_create("fuzz", 0);
    if (write(file, data, size) != (ssize_t)size) abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    tsr_tensor *tensor = NULL;
    const tsr_status status = tsr_tensor_load(ctx, path, &tensor);
    if (status != TSR_OK && (status != TSR_ERR_FILE || !strstr(tsr_error_message(), path))) abort();
    if (tensor && (size_t)tsr_shared_count(tsr_tensor_local(tensor)) * tsr_dtype_size(tsr_tensor_dtype(tensor)) > size)
        abort();
    tsr_tensor_release(tensor);
    close(file);
    return 0;
}
