#include "source/kernel/system/dynamic.h"

#include "source/kernel/system/settings.h"
#include "source/kernel/system/tracefs.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/utsname.h>

#define GROUP_PREFIX "sonde_"
#define LONGEST_LINE 4094

static const char *const file_names[] = {[KPROBES] = "kprobe_events", [UPROBES] = "uprobe_events"};

/* Sets errno. The file is never truncated: that would remove everyone's probes. */
static bool write_line(const char *root, enum probe_file file, const char *line)
{
    SCOPED_FREE char *path = text_format("%s/%s", root, file_names[file]);
    SCOPED_FD int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd >= 0 && write(fd, line, strlen(line)) >= 0;
}

/* Each entry is "[TIME] WHO: error: REASON", then "  Command: LINE", then a caret. */
static char *logged_reason(const char *root, const char *definition)
{
    SCOPED_FREE char *log = setting_text("%s/error_log", root);
    const char *last = NULL;
    for (const char *at = log; at && (at = strstr(at, "error: ")); at++)
        last = at + strlen("error: ");
    /* The first word differs from line to line, but for the r's number, which the log keeps too. */
    SCOPED_FREE char *name = text_copy_part(definition, strcspn(definition, " ") + 1);
    return last && strstr(last, name) ? text_copy_part(last, strcspn(last, "\n")) : NULL;
}

static const char *usual_reason(int cause)
{
    switch (cause) {
    case EINVAL:
        return "the kernel does not allow a probe there";
    case EILSEQ:
        return "no instruction starts there";
    case ENOENT:
        return "the running kernel does not have this code";
    case EOPNOTSUPP:
        return "the kernel cannot probe this instruction or this file";
    default:
        return strerror(cause);
    }
}

/* A string takes up to 4 KiB. A record holds 8 KiB, and before Linux 5.16 it held 2. */
bool dynamic_may_outgrow_record(size_t strings)
{
    struct utsname machine;
    return strings > 1 ||
           (strings && (uname(&machine) < 0 || strverscmp(machine.release, "5.16") < 0));
}

struct sonde_error *dynamic_add(enum probe_file file, const char *definition)
{
    if (strlen(definition) > LONGEST_LINE)
        return error_hint(error_new("its definition is longer than the kernel reads"),
                          "Ask for fewer values.");
    const char *root;
    TRY(tracefs_find(&root));
    if (write_line(root, file, definition))
        return NULL;
    const char *usual = usual_reason(errno);
    SCOPED_FREE char *logged = logged_reason(root, definition);
    if (!logged || strstr(logged, "Failed to register"))
        return error_new("%s", usual);
    return error_new("the kernel says: %s", logged);
}

struct sonde_error *dynamic_remove(enum probe_file file, const char *group, const char *event)
{
    const char *root;
    TRY(tracefs_find(&root));
    SCOPED_FREE char *line = text_format("-:%s/%s", group, event);
    if (write_line(root, file, line) || errno == ENOENT)
        return NULL;
    if (errno == EBUSY)
        return error_hint(error_new("%s:%s is in use", group, event), "End what is tracing it.");
    return error_from_errno("cannot remove %s:%s", group, event);
}

struct sonde_error *dynamic_each(enum probe_file file, dynamic_visitor *visit, void *data)
{
    const char *root;
    TRY(tracefs_find(&root));
    SCOPED_FREE char *text = setting_text("%s/%s", root, file_names[file]);
    if (!text && errno != ENOENT)
        return error_hint(error_from_errno("cannot read the kernel's probes"), "Run as root.");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct dynamic_probe probe = {.at_return = strsep(&line, ":")[0] == 'r'};
        probe.group = strsep(&line, "/");
        probe.event = strsep(&line, " ");
        probe.place = strsep(&line, " ");
        probe.arguments = line ? line : "";
        if (probe.place)
            TRY(visit(data, &probe));
    }
    return NULL;
}

char *dynamic_new_group(void)
{
    static atomic_uint runs;
    return text_format(GROUP_PREFIX "%d_%u", getpid(), runs++);
}

static pid_t owner_of(const char *group)
{
    if (strncmp(group, GROUP_PREFIX, strlen(GROUP_PREFIX)) != 0)
        return 0;
    char *end;
    long pid = strtol(group + strlen(GROUP_PREFIX), &end, 10);
    return pid > 0 && end[0] == '_' && isdigit((unsigned char)end[1]) ? (pid_t)pid : 0;
}

bool dynamic_group_is_of_a_run(const char *group)
{
    return owner_of(group) != 0;
}

static bool is_alive(pid_t pid)
{
    SCOPED_FREE char *status = setting_text("/proc/%d/status", pid);
    return status ? !strstr(status, "\nState:\tZ") : kill(pid, 0) == 0;
}

/* The owner may be alive in another pid namespace; the kernel then refuses, as it is in use. */
static struct sonde_error *remove_if_stale(void *file, const struct dynamic_probe *probe)
{
    pid_t owner = owner_of(probe->group);
    if (owner && !is_alive(owner))
        sonde_error_free(dynamic_remove(*(enum probe_file *)file, probe->group, probe->event));
    return NULL;
}

void dynamic_clear_stale(void)
{
    for (enum probe_file file = KPROBES; file <= UPROBES; file++)
        sonde_error_free(dynamic_each(file, remove_if_stale, &file));
}
