#include "kernels/jit/whole_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

void *tsr_read_whole(int file, size_t *bytes)
{
    struct stat status;
    if (fstat(file, &status) != 0 || status.st_size <= 0 || status.st_size > TSR_MOST_FILE_BYTES) return NULL;
    *bytes = (size_t)status.st_size;
    void *data = malloc(*bytes);
    if (data && pread(file, data, *bytes, 0) == status.st_size) return data;
    free(data);
    return NULL;
}

void *tsr_read_file(const char *path, size_t *bytes)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return NULL;
    void *data = tsr_read_whole(file, bytes);
    close(file);
    return data;
}

int tsr_memory_file(const void *data, size_t bytes)
{
    struct rlimit file_size; /* A write past this limit would raise SIGXFSZ, even for a file in memory. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || bytes > file_size.rlim_cur) return -1;
    const int file = memfd_create("tessera-kernel", MFD_CLOEXEC);
    if (file < 0 || write(file, data, bytes) == (ssize_t)bytes) return file;
    close(file);
    return -1;
}
