/* Modules: the optional parts of the library, which load on first use. */
#ifndef TSR_SRC_DEVICE_MODULES_H
#define TSR_SRC_DEVICE_MODULES_H

#include <tessera/status.h>

/* Find `symbol` in tessera_NAME.so, in the folder `tessera` beside the library. TSR_ERR_UNSUPPORTED, with the loader's
 * reason, if the module was not built or does not load. A module is never unloaded, since drivers and libraries leave
 * threads and exit handlers behind. Thread-safe. */
tsr_status tsr_module_find(const char *name, const char *symbol, const void **out);

#endif
