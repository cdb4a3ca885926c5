#include "dist/files/hdf5/references.h"

#include <stdlib.h>

#include "dist/files/hdf5/matlab.h"

/* The callbacks here return this to stop at a reference that cannot be followed. */
enum { CANNOT_FOLLOW = 1 };

static void mark_target(hid_t holder, H5R_type_t kind, const void *reference, tsr_sink *sinks)
{
    TSR_CLOSED const hid_t target = H5Rdereference2(holder, H5P_DEFAULT, kind, reference);
    H5O_info_t about;
    if (target < 0 || H5Oget_info(target, &about) < 0) return; /* The reference is null, or dangles already. */
    for (tsr_sink *sink = sinks; sink; sink = sink->next) sink->is_referenced |= sink->address == about.addr;
}

/* `holder` is an attribute or a dataset. */
static herr_t follow_references(hid_t holder, tsr_sink *sinks)
{
    const bool is_attribute = H5Iget_type(holder) == H5I_ATTR;
    TSR_CLOSED const hid_t type = is_attribute ? H5Aget_type(holder) : H5Dget_type(holder);
    if (H5Tdetect_class(type, H5T_REFERENCE) == 0) return 0;
    const bool is_region = H5Tequal(type, H5T_STD_REF_DSETREG) > 0;
    if (!is_region && H5Tequal(type, H5T_STD_REF_OBJ) <= 0) return CANNOT_FOLLOW;

    TSR_CLOSED const hid_t space = is_attribute ? H5Aget_space(holder) : H5Dget_space(holder);
    const size_t count = (size_t)H5Sget_simple_extent_npoints(space), size = H5Tget_size(type);
    char *references = calloc(count + 1, size);
    const bool is_read =
        references && (is_attribute ? H5Aread(holder, type, references)
                                    : H5Dread(holder, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, references)) >= 0;
    for (size_t i = 0; i < count && is_read; i++)
        mark_target(holder, is_region ? H5R_DATASET_REGION : H5R_OBJECT, references + i * size, sinks);
    free(references);
    return is_read ? 0 : CANNOT_FOLLOW;
}

/* The references of dimension scales go both ways, so they are seen at the dataset itself. */
static herr_t visit_attribute(hid_t object, const char *name, const H5A_info_t *about, void *sinks)
{
    (void)about;
    if (strcmp(name, "DIMENSION_LIST") == 0 || strcmp(name, "REFERENCE_LIST") == 0) return 0;
    TSR_CLOSED const hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    return follow_references(attribute, sinks);
}

/* MATLAB's references lead only into its own hidden group. */
static herr_t visit_object(hid_t root, const char *name, const H5O_info_t *about, void *sinks)
{
    TSR_CLOSED const hid_t object = H5Oopen(root, name, H5P_DEFAULT);
    if (about->type == H5O_TYPE_DATASET && !tsr_matlab_has_class(object) && follow_references(object, sinks) != 0)
        return CANNOT_FOLLOW;
    return H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit_attribute, sinks);
}

void tsr_hdf5_mark_referenced(hid_t file, tsr_sink *sinks)
{
    if (H5Ovisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, visit_object, sinks) == 0) return;
    for (tsr_sink *sink = sinks; sink; sink = sink->next) sink->is_referenced = true;
}
