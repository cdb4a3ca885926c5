#include "dist/topology/topology.h"

#include <glob.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/base/error.h"
#include "src/device/host_limits.h"

enum { PCI_CLASS_DISPLAY = 0x03, PCI_CLASS_ACCELERATOR = 0x12 };

tsr_status tsr_topology_load(bool with_pci, tsr_topology **out)
{
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) != 0) return tsr_fail(TSR_ERR_MEMORY, "out of memory for hwloc's topology");
    /* Linux itself gives all that is needed. These start drivers, move the caller from CPU to CPU, or look up names. */
    static const char *const slow[] = {"x86", "pci", "opencl", "cuda", "nvml", "rsmi", "levelzero", "gl"};
    for (size_t i = 0; i < sizeof slow / sizeof *slow; i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, slow[i]);
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (with_pci) hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (hwloc_topology_load(topology) != 0) {
        tsr_error_set("hwloc cannot describe this machine; check any HWLOC_ variables in the environment");
        hwloc_topology_destroy(topology);
        return TSR_ERR_DEVICE;
    }
    *out = topology;
    return TSR_OK;
}

void tsr_topology_release(tsr_topology *topology)
{
    if (topology) hwloc_topology_destroy(topology);
}

static cpu_set_t cpus_of(tsr_topology *topology, hwloc_const_cpuset_t set)
{
    cpu_set_t cpus;
    hwloc_cpuset_to_glibc_sched_affinity(topology, set, &cpus, sizeof cpus);
    return cpus;
}

/* Under OMP_PROC_BIND the caller was pinned to one place at start-up, and the places hold the mask that it had.
 * Without it, LLVM's runtime still has one place, whose mask the caller may since have narrowed. */
static void add_openmp_places(cpu_set_t *mask)
{
    if (omp_get_proc_bind() == omp_proc_bind_false) return;
    for (int place = 0; place < omp_get_num_places(); place++) {
        int ids[CPU_SETSIZE];
        const int count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE) continue;
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < count; i++) CPU_SET(ids[i], mask);
    }
}

tsr_status tsr_topology_mask(tsr_topology *topology, cpu_set_t *out)
{
    hwloc_bitmap_t bound = hwloc_bitmap_alloc();
    if (!bound) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a set of CPUs");
    *out = cpus_of(topology, hwloc_topology_get_allowed_cpuset(topology));
    if (hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_THREAD) == 0) {
        cpu_set_t mask = cpus_of(topology, bound);
        add_openmp_places(&mask);
        CPU_AND(out, out, &mask);
    }
    hwloc_bitmap_free(bound);
    return TSR_OK;
}

int tsr_topology_most_threads(tsr_topology *topology, int ranks)
{
    const int limit = omp_get_thread_limit();
    if (!hwloc_topology_is_thissystem(topology)) return limit;
    const uint64_t share = tsr_host_cpu_quota() / (uint64_t)ranks;
    if (share == 0) return 1;
    return share < (uint64_t)limit ? (int)share : limit;
}

void tsr_topology_bind(tsr_topology *topology, const cpu_set_t *cpus)
{
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (!set) return;
    hwloc_cpuset_from_glibc_sched_affinity(topology, set, cpus, sizeof *cpus);
    hwloc_set_cpubind(topology, set, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_free(set);
}

int tsr_topology_split(tsr_topology *topology, const cpu_set_t *cpus, tsr_cpu_unit unit, cpu_set_t *parts)
{
    const int depth = hwloc_get_type_or_below_depth(topology, unit == TSR_UNIT_CORE ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU);
    int count = 0;
    for (hwloc_obj_t object = hwloc_get_obj_by_depth(topology, depth, 0); object; object = object->next_cousin) {
        cpu_set_t part = cpus_of(topology, object->cpuset);
        CPU_AND(&part, &part, cpus);
        if (CPU_COUNT(&part) == 0) continue;
        if (parts) parts[count] = part;
        count++;
    }
    return count;
}

int tsr_topology_distance(tsr_topology *topology, const char *pci, const cpu_set_t *mask, cpu_set_t *nearest)
{
    hwloc_obj_t device = pci[0] ? hwloc_get_pcidev_by_busidstring(topology, pci) : NULL;
    hwloc_obj_t around = device ? hwloc_get_non_io_ancestor_obj(topology, device) : hwloc_get_root_obj(topology);
    for (int distance = 0;; around = around->parent) {
        *nearest = cpus_of(topology, around->cpuset);
        CPU_AND(nearest, nearest, mask);
        if (CPU_COUNT(nearest) > 0 || !around->parent) return distance;
        distance += around->parent->arity > 1;
    }
}

int tsr_topology_count_alike(tsr_topology *topology, const char *pci)
{
    hwloc_obj_t device = pci[0] ? hwloc_get_pcidev_by_busidstring(topology, pci) : NULL;
    int count = 0;
    for (hwloc_obj_t other = NULL; device && (other = hwloc_get_next_pcidev(topology, other));)
        count += other->attr->pcidev.vendor_id == device->attr->pcidev.vendor_id &&
                 other->attr->pcidev.device_id == device->attr->pcidev.device_id;
    return count;
}

/* Linux keeps each device's class in a file, so this reads no registers. */
static bool has_gpu_class(const char *class_file)
{
    char text[16] = "";
    FILE *file = fopen(class_file, "re");
    if (!file) return false;
    const unsigned long class = fgets(text, sizeof text, file) ? strtoul(text, NULL, 16) >> 16 : 0;
    fclose(file);
    return class == PCI_CLASS_DISPLAY || class == PCI_CLASS_ACCELERATOR;
}

/* Either sign may be missing. A sandbox may hide the PCI bus, and a driver may make its files on first use. */
bool tsr_topology_may_have_gpu(tsr_topology *topology)
{
    if (!hwloc_topology_is_thissystem(topology)) return true;
    glob_t files = {0};
    bool found = glob("/dev/{nvidia*,kfd,dxg,mali*,dri/renderD*}", GLOB_BRACE, NULL, &files) != GLOB_NOMATCH;
    if (!found && glob("/sys/bus/pci/devices/*/class", 0, NULL, &files) == 0)
        for (size_t i = 0; i < files.gl_pathc && !found; i++) found = has_gpu_class(files.gl_pathv[i]);
    globfree(&files);
    return found;
}
