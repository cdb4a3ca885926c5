/* From a caller's options to the devices that a rank would take. */
#ifndef TSR_DIST_TOPOLOGY_REQUEST_H
#define TSR_DIST_TOPOLOGY_REQUEST_H

#include <tessera/context.h>

#include "dist/topology/choice.h"

typedef struct tsr_device_name {
    const char *kind; /* It is NULL for "auto". */
    int index;        /* It is -1 if any device of the kind will do. */
} tsr_device_name;

/* Read the `device` option, or TESSERA_DEVICE if that is NULL. It does not look for the device. */
tsr_status tsr_device_name_read(const char *text, tsr_device_name *out);

/* TSR_ERR_DEVICE if the device that the options name is missing. */
tsr_status tsr_request_make(tsr_topology *topology, const tsr_context_options *options, tsr_request *out);

#endif
