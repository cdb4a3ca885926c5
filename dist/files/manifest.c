#include "dist/files/manifest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dist/files/checksum.h"
#include "dist/files/raw.h"

#define FIRST_WORDS "tessera checkpoint "
#define START FIRST_WORDS "1\nstep "
enum { VERSION = 1, LINE_BYTES = 128, OTHER_LINES = 4, ROOM_BELOW_FOLDER = 256 };

tsr_status tsr_checkpoint_folder_check(const char *folder)
{
    if (!folder || !folder[0]) return tsr_fail(TSR_ERR_ARGUMENT, "the path is NULL or empty");
    if (strlen(folder) >= PATH_MAX - ROOM_BELOW_FOLDER) return tsr_fail(TSR_ERR_FILE, "the path is too long");
    if (strstr(folder, ".h5:") || strstr(folder, ".hdf5:"))
        return tsr_fail(TSR_ERR_FILE, "a checkpoint is a folder, not an HDF5 dataset");
    return TSR_OK;
}

tsr_path tsr_manifest_path(const char *folder)
{
    return tsr_path_of("%s/" TSR_MANIFEST_NAME, folder);
}

tsr_path tsr_generation_path(const char *folder, uint64_t generation)
{
    return tsr_path_of("%s/" TSR_GENERATION_NAME, folder, generation);
}

tsr_path tsr_entry_path(const char *folder, const tsr_manifest *manifest, int index)
{
    return tsr_path_of("%s/" TSR_GENERATION_NAME "/%s.npy", folder, manifest->generation,
                       manifest->entries[index].name);
}

bool tsr_generation_parse(const char *name, uint64_t *generation)
{
    if (strncmp(name, TSR_GENERATION_PREFIX, strlen(TSR_GENERATION_PREFIX)) != 0) return false;
    const char *digits = name + strlen(TSR_GENERATION_PREFIX);
    *generation = strtoull(digits, NULL, 16);
    return strlen(digits) == 16 && strspn(digits, "0123456789abcdef") == 16;
}

int tsr_manifest_find(const tsr_manifest *manifest, const char *name)
{
    int index = manifest->count - 1;
    while (index >= 0 && strcmp(manifest->entries[index].name, name) != 0) index--;
    return index;
}

tsr_status tsr_manifest_add(tsr_manifest *manifest, const char *name)
{
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (length == 0 || length > TSR_MOST_NAME_BYTES || name[length])
        return tsr_fail(TSR_ERR_NAME, "'%.100s' cannot name a tensor; use 1 to %d letters, digits and underscores",
                        name, TSR_MOST_NAME_BYTES);
    if (tsr_manifest_find(manifest, name) >= 0)
        return tsr_fail(TSR_ERR_NAME, "two tensors have the name '%s'; give each its own", name);
    if (manifest->count == TSR_MOST_ENTRIES)
        return tsr_fail(TSR_ERR_ARGUMENT, "a checkpoint holds at most %d tensors; stack some", TSR_MOST_ENTRIES);
    tsr_entry *entries = realloc(manifest->entries, (size_t)(manifest->count + 1) * sizeof *entries);
    if (!entries) return tsr_fail(TSR_ERR_MEMORY, "out of memory for its manifest");
    manifest->entries = entries;
    entries[manifest->count] = (tsr_entry){0};
    memcpy(entries[manifest->count++].name, name, length);
    return TSR_OK;
}

/* Set `*out` to the manifest's text, for free(). */
static tsr_status render(const tsr_manifest *manifest, char **out)
{
    char *text = *out = tsr_allocate((size_t)(manifest->count + OTHER_LINES) * LINE_BYTES, "its manifest");
    if (!text) return TSR_ERR_MEMORY;
    int used = snprintf(text, LINE_BYTES, FIRST_WORDS "%d\nstep %" PRId64 "\nfolder " TSR_GENERATION_NAME "\n", VERSION,
                        manifest->step, manifest->generation);
    for (int i = 0; i < manifest->count; i++) {
        const tsr_entry *entry = &manifest->entries[i];
        used += snprintf(text + used, LINE_BYTES, "tensor %s %" PRId64 " %016" PRIx64 "\n", entry->name, entry->bytes,
                         entry->checksum);
    }
    snprintf(text + used, LINE_BYTES, "end %016" PRIx64 "\n", tsr_checksum(0, text, used));
    return TSR_OK;
}

static const char *next_word(char **rest)
{
    const char *word = strtok_r(NULL, " \n", rest);
    return word ? word : "";
}

/* Pick the values out of `text`, which is cut up on the way, for as long as they make sense. */
static tsr_status pick_values(char *text, tsr_manifest *manifest)
{
    char *rest = NULL;
    if (strncmp(text, FIRST_WORDS, strlen(FIRST_WORDS)) != 0) return TSR_OK;
    strtok_r(text, " ", &rest);
    next_word(&rest);
    const long version = strtol(next_word(&rest), NULL, 10);
    if (version > VERSION)
        return tsr_fail(TSR_ERR_UNSUPPORTED,
                        "it is in version %ld of the format, and Tessera %s reads up to %d; use a newer Tessera",
                        version, TSR_VERSION, VERSION);
    next_word(&rest);
    manifest->step = strtoll(next_word(&rest), NULL, 10);
    next_word(&rest);
    if (!tsr_generation_parse(next_word(&rest), &manifest->generation)) return TSR_OK;
    while (strcmp(next_word(&rest), "tensor") == 0) {
        const tsr_status status = tsr_manifest_add(manifest, next_word(&rest));
        if (status != TSR_OK) return status == TSR_ERR_MEMORY ? status : TSR_OK;
        manifest->entries[manifest->count - 1].bytes = strtoll(next_word(&rest), NULL, 10);
        manifest->entries[manifest->count - 1].checksum = strtoull(next_word(&rest), NULL, 16);
    }
    return TSR_OK;
}

/* A manifest is whole if its values give the very same text again, which ends with its own checksum. */
static tsr_status read_text(int descriptor, size_t bytes, tsr_manifest *manifest, tsr_manifest_state *state)
{
    *state = TSR_MANIFEST_FOREIGN;
    if (bytes > (size_t)(TSR_MOST_ENTRIES + OTHER_LINES) * LINE_BYTES) return TSR_OK;
    TSR_FREED char *text = tsr_allocate_zeros(2, bytes + 1, "its manifest"), *again = NULL;
    if (!text) return TSR_ERR_MEMORY;
    TSR_TRY(tsr_raw_read(descriptor, 0, text, (int64_t)bytes));
    if (memcmp(text, START, bytes < strlen(START) ? bytes : strlen(START)) == 0) *state = TSR_MANIFEST_DAMAGED;
    TSR_TRY(pick_values(memcpy(text + bytes + 1, text, bytes), manifest));
    TSR_TRY(render(manifest, &again));
    if (strlen(again) == bytes && strcmp(again, text) == 0) *state = TSR_MANIFEST_WHOLE;
    return TSR_OK;
}

tsr_status tsr_manifest_inspect(const char *file, tsr_manifest *manifest, tsr_manifest_state *state)
{
    *state = TSR_MANIFEST_MISSING;
    if (access(file, F_OK) != 0) return errno == ENOENT ? TSR_OK : tsr_fail_errno("look into it");
    int descriptor;
    int64_t bytes;
    if (tsr_raw_open(file, &descriptor, &bytes) != TSR_OK)
        return tsr_fail(TSR_ERR_FILE, "its manifest, " TSR_MANIFEST_NAME ": %s", tsr_error_message());
    const tsr_status status = read_text(descriptor, (size_t)bytes, manifest, state);
    close(descriptor);
    return status;
}

tsr_status tsr_manifest_exists(const char *folder, bool *exists)
{
    *exists = access(tsr_manifest_path(folder).text, F_OK) == 0;
    return *exists || errno == ENOENT ? TSR_OK : tsr_fail_errno("look into it");
}

tsr_status tsr_manifest_read(const char *folder, tsr_manifest *manifest)
{
    tsr_manifest_state state;
    TSR_TRY(tsr_manifest_inspect(tsr_manifest_path(folder).text, manifest, &state));
    if (state == TSR_MANIFEST_WHOLE) return TSR_OK;
    if (state == TSR_MANIFEST_MISSING)
        return tsr_fail(TSR_ERR_FILE, "its manifest, " TSR_MANIFEST_NAME ": No such file or directory");
    return tsr_fail(TSR_ERR_FILE, "its manifest, " TSR_MANIFEST_NAME ", is damaged or %s",
                    state == TSR_MANIFEST_DAMAGED ? "was edited" : "was not written by Tessera");
}

tsr_status tsr_manifest_write(const tsr_manifest *manifest, const char *file)
{
    TSR_FREED char *text = NULL;
    TSR_TRY(render(manifest, &text));
    const int descriptor = open(file, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) return tsr_fail_errno("write its manifest");
    tsr_status status = tsr_raw_write(descriptor, 0, text, (int64_t)strlen(text));
    if (status == TSR_OK && fdatasync(descriptor) != 0) status = tsr_fail_errno("write its manifest");
    return tsr_raw_close(descriptor, status);
}
