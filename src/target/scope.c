#include "target/scope.h"

#include "process/family.h"

#include <errno.h>
#include <unistd.h>

/* The kernel guards this link as it does ptrace and perf events. */
static bool is_closed_to_us(pid_t pid)
{
    char first;
    return readlink(PROC_PATH(pid, "exe"), &first, 1) < 0 && errno == EACCES;
}

void scope_list_descendants(const struct run_setup *setup, pid_list *out)
{
    SCOPED_FREE pid_list all = {0};
    SCOPED_FREE pid_list closed = {0};
    family_list_descendants(setup->options.pids, &all);
    VECTOR_EACH (pid, &all) {
        pid_list *list = is_closed_to_us(*pid) ? &closed : out;
        VECTOR_PUSH(list, *pid);
    }
    SCOPED_FREE char *names = family_describe(&closed);
    if (names)
        catalog_warn_of_omission(setup->catalog,
                                 "descendants that belong to another user or are undumpable are "
                                 "left out, unless sonde runs with sudo: %s",
                                 names);
}

void scope_warn_of_descendants(const struct run_setup *setup)
{
    if (!setup->options.pids || setup->options.descendants || setup->options.no_inherit)
        return;
    SCOPED_FREE pid_list descendants = {0};
    family_list_descendants(setup->options.pids, &descendants);
    SCOPED_FREE char *names = family_describe(&descendants);
    if (names)
        catalog_warn(setup->catalog,
                     "child processes that already run are not traced without --descendants: %s",
                     names);
}

void scope_warn_of_survivors(const struct run_setup *setup, const pid_list *followed)
{
    SCOPED_FREE pid_list survivors = {0};
    bool has_ended = command_has_ended(setup->command);
    if (!has_ended) {
        VECTOR_PUSH(&survivors, setup->command->pid);
        family_list_descendants((pid_t[]){setup->command->pid, 0}, &survivors);
    }
    VECTOR_EACH (pid, followed)
        if (setup->command_is_target && *pid != setup->command->pid &&
            !pid_list_has(&survivors, *pid))
            VECTOR_PUSH(&survivors, *pid);
    SCOPED_FREE char *names = family_describe(&survivors);
    if (names && has_ended)
        catalog_warn(setup->catalog,
                     "the run ended with its command, which left processes running: %s; -p "
                     "traces them from here on",
                     names);
    else if (names)
        catalog_warn(setup->catalog, "the run is over, and its command still runs: %s", names);
}
