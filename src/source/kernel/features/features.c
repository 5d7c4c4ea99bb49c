#include "source/kernel/features/features.h"

#include "process/proc.h"
#include "source/kernel/images/images.h"
#include "source/kernel/system/kernel_symbols.h"
#include "source/kernel/system/settings.h"
#include "source/kernel/system/tracefs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/hw_breakpoint.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"
/* The levels that distributions add above this one yield only to CAP_SYS_ADMIN. */
#define MOST_PARANOID_UPSTREAM 2
#define COMFORTABLE_RING_KB 1024

int perf_event_open(struct perf_event_attr *attr, pid_t task, int cpu, int group,
                    unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, attr, task, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr idle_event(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

bool event_can_be_opened(struct perf_event_attr attr)
{
    attr.disabled = 1;
    SCOPED_FD int fd = perf_event_open(&attr, 0, -1, -1, 0);
    return fd >= 0;
}

static long ptrace_scope(void)
{
    return setting_number("/proc/sys/kernel/yama/ptrace_scope", 0);
}

static bool can_trace_a_child(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) < 0);
    int status = 0;
    return child > 0 && (waitpid(child, &status, 0) < 0 || status == 0);
}

static struct sonde_error *check_launch(void)
{
    if (can_trace_a_child())
        return NULL;
    long scope = ptrace_scope();
    if (scope >= 2)
        return error_hint(error_new("kernel.yama.ptrace_scope is %ld", scope),
                          scope == 2
                              ? "It takes CAP_SYS_PTRACE, or: sysctl kernel.yama.ptrace_scope=1"
                              : "Only a reboot with a lower value undoes that.");
    return error_hint(error_new("ptrace is refused"),
                      "Run outside any debugger; in a container, add CAP_SYS_PTRACE.");
}

static struct sonde_error *check_attach(void)
{
    TRY(check_launch());
    if (ptrace_scope() == 0 || has_capability(CAP_SYS_PTRACE))
        return NULL;
    return error_hint(error_new("kernel.yama.ptrace_scope is %ld", ptrace_scope()),
                      "%s, or: sysctl kernel.yama.ptrace_scope=0", way_to("Add CAP_SYS_PTRACE"));
}

struct sonde_error *too_paranoid(const char *what, long most)
{
    long level = setting_number(PARANOID_PATH, most);
    if (level <= most || has_capability(CAP_SYS_ADMIN))
        return error_hint(error_new("a security policy forbids %s", what),
                          "In a container, add CAP_PERFMON and allow perf_event_open.");
    if (geteuid() == 0)
        return error_hint(error_new("root lacks CAP_PERFMON here, without which "
                                    "kernel.perf_event_paranoid=%ld forbids %s",
                                    level, what),
                          "In a container, add CAP_PERFMON and allow perf_event_open.");
    return error_hint(error_new("kernel.perf_event_paranoid is %ld, which forbids %s", level, what),
                      "Run as root%s, or: sysctl kernel.perf_event_paranoid=%ld",
                      level > MOST_PARANOID_UPSTREAM ? "" : " or with CAP_PERFMON", most);
}

static struct sonde_error *check_perf_events(void)
{
    if (event_can_be_opened(idle_event()))
        return NULL;
    if (errno == EACCES || errno == EPERM)
        return too_paranoid("all kernel events", 2);
    return error_hint(error_from_errno("perf_event_open does not work"),
                      "The kernel needs CONFIG_PERF_EVENTS, and a container must allow the call.");
}

static struct sonde_error *check_kernel_level(void)
{
    struct perf_event_attr attr = idle_event();
    attr.exclude_kernel = 0;
    return event_can_be_opened(attr) ? NULL : too_paranoid("watching the kernel's own work", 1);
}

/* To try this one would be to watch the whole machine, so the kernel's rule is applied instead. */
static struct sonde_error *check_system_wide(void)
{
    bool allowed = has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN) ||
                   setting_number(PARANOID_PATH, 0) <= 0;
    return allowed && feature_works(FEATURE_KERNEL_LEVEL) ? NULL
                                                          : too_paranoid("watching whole CPUs", 0);
}

static struct sonde_error *check_hardware(void)
{
    TRY(check_perf_events());
    struct perf_event_attr attr = idle_event();
    attr.type = PERF_TYPE_HARDWARE;
    attr.config = PERF_COUNT_HW_CPU_CYCLES;
    if (event_can_be_opened(attr))
        return NULL;
    return error_hint(error_new("not supported: this machine has no PMU"),
                      "A virtual machine's host can pass one through; cpu-clock needs none.");
}

static struct sonde_error *check_breakpoints(void)
{
    TRY(check_perf_events());
    static uint32_t watched;
    struct perf_event_attr attr = idle_event();
    attr.type = PERF_TYPE_BREAKPOINT;
    attr.config = 0;
    attr.bp_type = HW_BREAKPOINT_W;
    attr.bp_addr = (uintptr_t)&watched;
    attr.bp_len = sizeof watched;
    if (event_can_be_opened(attr))
        return NULL;
    return error_hint(error_from_errno("the kernel offers no breakpoints"),
                      "It needs CONFIG_HAVE_HW_BREAKPOINT.");
}

static struct sonde_error *check_locked_memory(void)
{
    struct rlimit limit;
    if (has_capability(CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) < 0 ||
        limit.rlim_cur == RLIM_INFINITY)
        return NULL;
    long each_cpu = setting_number("/proc/sys/kernel/perf_event_mlock_kb", 0) +
                    (long)(limit.rlim_cur / 1024) / sysconf(_SC_NPROCESSORS_ONLN);
    if (each_cpu > COMFORTABLE_RING_KB)
        return NULL;
    return error_hint(error_new("only %ld KiB a CPU may be locked, so deep stacks are cut and "
                                "bursts of events are lost",
                                each_cpu),
                      MORE_LOCKED_MEMORY);
}

static struct sonde_error *check_loss_counts(void)
{
    TRY(check_perf_events());
    struct perf_event_attr attr = idle_event();
    attr.read_format = PERF_FORMAT_LOST;
    if (event_can_be_opened(attr))
        return NULL;
    return error_hint(error_new("losses at the very end of a run go uncounted"),
                      "Linux counts them from 6.0 on.");
}

static struct sonde_error *check_tracepoints(void)
{
    const char *root;
    TRY(tracefs_find(&root));
    return check_perf_events();
}

static struct sonde_error *check_probe_file(const char *file, const char *what, const char *option)
{
    const char *root;
    TRY(tracefs_find(&root));
    SCOPED_FREE char *path = text_format("%s/%s", root, file);
    SCOPED_FD int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0)
        return NULL;
    if (errno == ENOENT || access(path, F_OK) < 0)
        return error_hint(error_new("this kernel has no %s", what), "It needs to be built with %s.",
                          option);
    return error_hint(error_new("this user may not add %s", what),
                      "%s, on a kernel that is not locked down.",
                      way_to("Run with CAP_SYS_ADMIN and tracefs"));
}

static struct sonde_error *check_kprobes(void)
{
    return check_probe_file("kprobe_events", "kprobes", "CONFIG_KPROBE_EVENTS");
}

static struct sonde_error *check_uprobes(void)
{
    return check_probe_file("uprobe_events", "uprobes", "CONFIG_UPROBE_EVENTS");
}

static struct sonde_error *check_btf(void)
{
    if (kernel_has_types())
        return NULL;
    return error_hint(error_new("this kernel does not describe its types"),
                      "It needs to be built with CONFIG_DEBUG_INFO_BTF.");
}

static struct sonde_error *check_kernel_dwarf(void)
{
    struct object *vmlinux = NULL;
    TRY(kernel_image_open(&(struct kernel_choice){0}, &vmlinux));
    object_close(vmlinux);
    return NULL;
}

static struct sonde_error *check_function_graph(void)
{
    const char *root;
    TRY(tracefs_find(&root));
    SCOPED_FREE char *choice = text_format("%s/current_tracer", root);
    SCOPED_FREE char *filter = text_format("%s/set_ftrace_filter", root);
    if (access(choice, W_OK) != 0 && errno != ENOENT)
        return error_hint(error_new("only root may use ftrace"), "Run with sudo.");
    if (tracefs_offers_graph(root) && access(filter, F_OK) == 0)
        return NULL;
    return error_hint(
        error_new("this kernel has no function graph tracer"),
        "It needs to be built with CONFIG_FUNCTION_GRAPH_TRACER and "
        "CONFIG_DYNAMIC_FTRACE. Without, each function takes a kprobe, which is slow to remove.");
}

static struct sonde_error *check_bpf(void)
{
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return error_hint(error_new("eBPF takes root, or CAP_BPF and CAP_PERFMON"),
                          "%s. Probes in a command, or in your own process with -p, need neither.",
                          way_to("Give the container those capabilities"));
    SCOPED_FD int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(int), sizeof(int), 1, NULL);
    if (fd >= 0)
        return NULL;
    if (errno == ENOSYS)
        return error_hint(error_new("this kernel has no eBPF, or a filter hides it"),
                          "It needs to be built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS.");
    return error_hint(error_from_errno("the kernel refuses eBPF"),
                      "A user namespace, a seccomp filter or a security module may forbid it.");
}

static const struct {
    const char *name;
    const char *purpose;
    struct sonde_error *(*check)(void);
} features[FEATURE_COUNT] = {
    [FEATURE_LAUNCH] = {"launch", "probes and heap on a command", check_launch},
    [FEATURE_ATTACH] = {"attach", "probes and heap with -p and -t", check_attach},
    [FEATURE_PERF_EVENTS] = {"perf-events", "counters, samples and switches", check_perf_events},
    [FEATURE_KERNEL_LEVEL] = {"kernel-level", "the kernel's part of counts, samples and stacks",
                              check_kernel_level},
    [FEATURE_SYSTEM_WIDE] = {"system-wide", "-a, -C and -G", check_system_wide},
    [FEATURE_HARDWARE] = {"hardware-counters", "cycles, instructions and cache events",
                          check_hardware},
    [FEATURE_BREAKPOINTS] = {"breakpoints", "mem: events", check_breakpoints},
    [FEATURE_LOCKED_MEMORY] = {"locked-memory", "rings large enough for stacks",
                               check_locked_memory},
    [FEATURE_LOSS_COUNTS] = {"loss-counts", "exact counts of lost kernel events",
                             check_loss_counts},
    [FEATURE_TRACEPOINTS] = {"tracepoints", "tracepoints and system calls, from tracefs",
                             check_tracepoints},
    [FEATURE_KPROBES] = {"kprobes", "kernel! probes", check_kprobes},
    [FEATURE_FUNCTION_GRAPH] = {"function-graph",
                                "kernel! probes on thousands of functions at once",
                                check_function_graph},
    [FEATURE_UPROBES] = {"uprobes", "user probes with -a, -C and -G", check_uprobes},
    [FEATURE_KERNEL_SYMBOLS] = {"kernel-symbols", "names of kernel functions",
                                kernel_symbols_check},
    [FEATURE_BTF] = {"btf", "parameters of kernel functions, without vmlinux", check_btf},
    [FEATURE_KERNEL_DWARF] = {"kernel-dwarf", "lines and variables of the kernel",
                              check_kernel_dwarf},
    [FEATURE_BPF] = {"bpf", "scripts in the kernel, and adding up its events there", check_bpf},
};

struct sonde_error *feature_check(enum feature feature)
{
    return features[feature].check();
}

bool feature_works(enum feature feature)
{
    struct sonde_error *error = feature_check(feature);
    bool works = !error;
    sonde_error_free(error);
    return works;
}

const char *feature_name(enum feature feature)
{
    return features[feature].name;
}

const char *feature_purpose(enum feature feature)
{
    return features[feature].purpose;
}
