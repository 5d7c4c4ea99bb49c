#include "source/kernel/system/tracefs.h"

#include "source/kernel/system/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define USUAL_PLACE "/sys/kernel/tracing"

static const char *root;

static bool is_tracefs(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type == TRACEFS_MAGIC;
}

/* The mount is attached nowhere, and goes with its descriptor when we exit. */
static const char *mount_privately(void)
{
    SCOPED_FD int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return NULL;
    int mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    return mount < 0 ? NULL : text_format("/proc/self/fd/%d", mount);
}

static void look_for_root(void)
{
    if (is_tracefs(USUAL_PLACE))
        root = USUAL_PLACE;
    else if (!(root = mount_privately()) && is_tracefs("/sys/kernel/debug/tracing"))
        root = "/sys/kernel/debug/tracing";
}

static bool kernel_has_tracefs(void)
{
    SCOPED_FREE char *kinds = setting_text("/proc/filesystems");
    return !kinds || strstr(kinds, "tracefs");
}

struct sonde_error *tracefs_find(const char **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_for_root);
    if (!root && !kernel_has_tracefs())
        return error_hint(error_new("this kernel has no tracefs"),
                          "It needs to be built with CONFIG_FTRACE.");
    if (!root && geteuid() == 0)
        return error_hint(
            error_new("tracefs is not mounted, and a security policy forbids mounting"),
            "Give the container the host's %s.", USUAL_PLACE);
    if (!root)
        return error_hint(error_new("tracefs is not mounted, and this user may not mount it"),
                          "Run as root, or: mount -t tracefs -o gid=GROUP,mode=750 nodev %s",
                          USUAL_PLACE);
    SCOPED_FREE char *sample = text_format("%s/events/header_page", root);
    if (faccessat(AT_FDCWD, sample, R_OK, AT_EACCESS) < 0 && errno == EACCES)
        return error_hint(error_new("this user may not read tracefs"),
                          "Run as root, or: mount -o remount,gid=GROUP,mode=750 %s", root);
    *out = root;
    return NULL;
}

/* The folders hold switches beside the tracepoints, and ftrace's own records have no id. */
static bool is_tracepoint(const char *path, const char *system, const char *name)
{
    SCOPED_FREE char *id = text_format("%s/events/%s/%s/id", path, system, name);
    return access(id, F_OK) == 0;
}

struct sonde_error *tracefs_each(const char *system_glob, const char *name_glob,
                                 tracepoint_visitor *visit, void *data)
{
    const char *path;
    TRY(tracefs_find(&path));
    SCOPED_FOLDER systems = folder_list("%s/events", path);
    for (size_t i = 0; i < systems.count; i++) {
        const char *system = systems.names[i];
        /* ftrace:function fires in every kernel function, which no glob means to ask for. */
        if (strcmp(system, "ftrace") == 0 ? strcmp(system_glob, system) != 0
                                          : fnmatch(system_glob, system, 0) != 0)
            continue;
        SCOPED_FOLDER events = folder_list("%s/events/%s", path, system);
        for (size_t j = 0; j < events.count; j++) {
            const char *name = events.names[j];
            if (fnmatch(name_glob, name, 0) == 0 && is_tracepoint(path, system, name))
                TRY(visit(data, system, name));
        }
    }
    return NULL;
}

bool tracefs_offers_graph(const char *folder)
{
    SCOPED_FREE char *tracers = setting_text("%s/available_tracers", folder);
    return tracers && strstr(tracers, "function_graph");
}
