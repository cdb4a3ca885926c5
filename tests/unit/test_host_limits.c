/* The host's free memory and CPU quota, on this machine and on made-up ones with control groups. */
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/device/host_limits.h"
#include "tests/support/check.h"

static char root[64];

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    check_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int make_machine(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/tessera-memory-XXXXXX");
    if (!mkdtemp(root)) return -1;
    put("proc/meminfo", "MemTotal:  9000 kB\nMemFree:  100 kB\nMemAvailable:  8000 kB\n");
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static int remove_machine(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void the_limit_of_a_job_holds_for_its_tasks(void **state)
{
    (void)state;
    put("proc/self/cgroup", "0::/job/task\n");
    put("sys/fs/cgroup/job/task/memory.max", "max\n");
    check_equal(tsr_host_memory_under(root), 8000 * 1024);
    put("sys/fs/cgroup/job/memory.max", "4000000\n");
    put("sys/fs/cgroup/job/memory.stat", "anon_thp 7\nanon 1000000\nfile 2500000\n");
    check_equal(tsr_host_memory_under(root), 3000000);
    put("sys/fs/cgroup/job/memory.stat", "anon 4000001\n");
    check_equal(tsr_host_memory_under(root), 0);
}

static void a_container_sees_its_version_1_group_at_the_top(void **state)
{
    (void)state;
    put("proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/1234\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000000\n");
    put("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 400000\n");
    check_equal(tsr_host_memory_under(root), 600000);
}

static void a_cpu_quota_counts_whole_cpus(void **state)
{
    (void)state;
    put("proc/self/cgroup", "0::/job/task\n");
    put("sys/fs/cgroup/job/task/cpu.max", "max 100000\n");
    check_true(tsr_host_cpu_quota_under(root) == UINT64_MAX);
    put("sys/fs/cgroup/job/cpu.max", "175000 50000\n");
    check_equal(tsr_host_cpu_quota_under(root), 3);

    put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1234\n0::/\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    check_true(tsr_host_cpu_quota_under(root) == UINT64_MAX);
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    check_equal(tsr_host_cpu_quota_under(root), 2);
}

static void this_machine_has_no_more_free_than_it_has(void **state)
{
    (void)state;
    assert_in_range(tsr_host_memory(), 1 << 20, (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_limit_of_a_job_holds_for_its_tasks, make_machine, remove_machine),
        cmocka_unit_test_setup_teardown(a_container_sees_its_version_1_group_at_the_top, make_machine, remove_machine),
        cmocka_unit_test_setup_teardown(a_cpu_quota_counts_whole_cpus, make_machine, remove_machine),
        cmocka_unit_test(this_machine_has_no_more_free_than_it_has),
    };
    return cmocka_run_group_tests_name("host limits", tests, NULL, NULL);
}
