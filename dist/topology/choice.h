/* Which device and which CPUs each rank of a node takes. These are pure functions of the topology and the requests. */
#ifndef TSR_DIST_TOPOLOGY_CHOICE_H
#define TSR_DIST_TOPOLOGY_CHOICE_H

#include <tessera/device.h>

#include "dist/topology/topology.h"

enum { TSR_MAX_CANDIDATES = 64 };

/* A device as one rank sees it. The members are those of tsr_device_info. */
typedef struct tsr_candidate {
    char kind[16];
    int index;
    char pci[16];
    char uuid[40];
} tsr_candidate;

typedef struct tsr_request {
    cpu_set_t mask;   /* The CPUs that the rank may use. */
    int threads;      /* 0 asks for one thread a core. */
    int most_threads; /* Unless this is 0, it caps the number that `threads` leaves open. */
    int candidate_count;
    tsr_candidate candidates[TSR_MAX_CANDIDATES]; /* The rank would take any of these. There is at least one. */
} tsr_request;

typedef struct tsr_assignment {
    int candidate; /* The device's number among the rank's own candidates. */
    cpu_set_t cpus;
    int threads;
    bool shares_cores; /* One of the rank's threads has no core to itself. */
    int idle_gpus;     /* If the rank shares its device, the node has this many others that no rank took. */
} tsr_assignment;

/* Set each `candidate` and `idle_gpus`. The load on devices is as even as can be, and within that, ranks are as near as
 * can be. */
tsr_status tsr_choose_devices(tsr_topology *topology, int ranks, const tsr_request *requests, tsr_assignment *choices);

/* Set the CPUs and threads, once the devices are chosen. Ranks get CPUs of their own while there are enough, and next
 * to their device where they can. */
tsr_status tsr_choose_cpus(tsr_topology *topology, int ranks, const tsr_request *requests, tsr_assignment *choices);

#endif
