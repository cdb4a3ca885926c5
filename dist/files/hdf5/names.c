#include "dist/files/hdf5/names.h"

#include <stdio.h>

#include "dist/files/hdf5/dataset.h"

enum { MOST_SOFT_LINKS = 16 }; /* HDF5's own limit */

static tsr_status too_long(void)
{
    return tsr_fail(TSR_ERR_FILE, "its name is too long, or its soft links go in a circle");
}

/* Take the soft link at the end of the place's path off it, and put the link's value before the rest of the name. */
static tsr_status expand_link(hid_t file, tsr_hdf5_place *place, const char *rest, char *name)
{
    char value[PATH_MAX] = "", joined[PATH_MAX];
    if (H5Lget_val(file, place->path, value, sizeof value - 1, H5P_DEFAULT) < 0)
        return tsr_hdf5_fail("follow its link");
    if (snprintf(joined, sizeof joined, "%s/%s", value, rest) >= PATH_MAX) return too_long();
    memcpy(name, joined, sizeof joined);
    if (value[0] == '/') place->found_length = 0;
    place->path[place->found_length] = '\0';
    return TSR_OK;
}

static tsr_status look_at_found(hid_t file, tsr_hdf5_place *place)
{
    char found[PATH_MAX] = "/";
    memcpy(found, place->path, place->found_length);
    TSR_CLOSED const hid_t object = H5Oopen(file, found, H5P_DEFAULT);
    H5O_info_t about;
    if (object < 0 || H5Oget_info(object, &about) < 0) return tsr_hdf5_fail("look for the dataset");
    place->found_object = about.addr;
    const bool is_whole = place->path[place->found_length] == '\0';
    if (is_whole && about.type != H5O_TYPE_DATASET)
        return tsr_fail(TSR_ERR_FILE, "it is a group; name a dataset in it");
    if (!is_whole && about.type != H5O_TYPE_GROUP)
        return tsr_fail(TSR_ERR_FILE, "cannot create the dataset: '%.1000s' is not a group", found);
    /* netCDF 4.9.0 leaves the dimension's variables unreadable when it adds a coordinate to one that they use. */
    if (tsr_hdf5_is_bare_dimension(object))
        return tsr_fail(TSR_ERR_FILE, "it is a netCDF dimension with no variable; save under another name");
    place->has_dataset = is_whole;
    return TSR_OK;
}

tsr_status tsr_hdf5_place_find(hid_t file, const char *name, tsr_hdf5_place *out)
{
    *out = (tsr_hdf5_place){0};
    char pending[PATH_MAX];
    tsr_hdf5_stored_name(file, name, pending);
    int soft_links = 0;
    for (const char *rest = pending; *(rest += strspn(rest, "/"));) {
        const char *word = rest;
        const size_t length = strcspn(word, "/"), before = strlen(out->path);
        rest += length;
        if (length == 1 && word[0] == '.') continue;
        if (before + length + 1 >= PATH_MAX) return too_long();
        snprintf(out->path + before, PATH_MAX - before, "/%.*s", (int)length, word);
        if (file < 0 || out->found_length != before || H5Lexists(file, out->path, H5P_DEFAULT) <= 0) continue;

        H5L_info_t link;
        if (H5Lget_info(file, out->path, &link, H5P_DEFAULT) < 0) return tsr_hdf5_fail("look for the dataset");
        if (link.type == H5L_TYPE_HARD) {
            out->found_length = strlen(out->path);
        } else if (link.type == H5L_TYPE_SOFT) {
            TSR_TRY(++soft_links > MOST_SOFT_LINKS ? too_long() : expand_link(file, out, rest, pending));
            rest = pending;
        } else {
            return tsr_fail(TSR_ERR_FILE, "the name is a link into another file; save to that file");
        }
    }
    if (!out->path[0]) return tsr_fail(TSR_ERR_FILE, "no dataset is named; write FILE:/name");
    return file < 0 ? TSR_OK : look_at_found(file, out);
}
