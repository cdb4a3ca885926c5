/* The node's cores and PCI devices, as hwloc sees them. CPUs go by their OS indices, and those past 1023 are not used.
 */
#ifndef TSR_DIST_TOPOLOGY_TOPOLOGY_H
#define TSR_DIST_TOPOLOGY_TOPOLOGY_H

#include <sched.h>
#include <stdbool.h>
#include <tessera/status.h>

typedef struct hwloc_topology tsr_topology;

/* All ranks of a node see the same one, whatever they are allowed to use of it. Finding PCI devices reads
 * each one's registers, which takes far longer than all the rest. */
tsr_status tsr_topology_load(bool with_pci, tsr_topology **out);
void tsr_topology_release(tsr_topology *topology);

/* The CPUs that the calling thread may use. */
tsr_status tsr_topology_mask(tsr_topology *topology, cpu_set_t *out);
/* How many threads each of the node's `ranks` can keep running under OpenMP's limit and the CPU quota: at least 1. */
int tsr_topology_most_threads(tsr_topology *topology, int ranks);
/* Bind the calling thread. Binding only serves speed, so a system that refuses it leaves the thread as it was. */
void tsr_topology_bind(tsr_topology *topology, const cpu_set_t *cpus);

typedef enum tsr_cpu_unit { TSR_UNIT_CORE, TSR_UNIT_HARDWARE_THREAD } tsr_cpu_unit;

/* Cut `cpus` into units, with neighbours together, and count them. `parts` is NULL or has room for one a CPU. */
int tsr_topology_split(tsr_topology *topology, const cpu_set_t *cpus, tsr_cpu_unit unit, cpu_set_t *parts);

/* Set `nearest` to the CPUs of `mask` that are nearest to a PCI address, and give their distance: 0 if they are next to
 * it, and 1 more for each wider part of the machine. An address that is empty or unknown is next to every CPU. */
int tsr_topology_distance(tsr_topology *topology, const char *pci, const cpu_set_t *mask, cpu_set_t *nearest);

/* The number of PCI devices of the same model as the one at this address, hidden or not. 0 if it is unknown. */
int tsr_topology_count_alike(tsr_topology *topology, const char *pci);

/* False if the node surely has no GPU. This starts no driver. */
bool tsr_topology_may_have_gpu(tsr_topology *topology);

#endif
