/* The command of a run: a child that waits before its exec until it is released. */
#ifndef PROCESS_COMMAND_H
#define PROCESS_COMMAND_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct command {
    pid_t pid;
    char *path; /* as found in PATH */
    int gate;   /* a socket: we send the word to go, and the child the errno of a failed exec */
    /* While set, a ptrace tracer receives the child's exit and reports it with command_ended. */
    atomic_bool traced;
    atomic_bool ended;
    int exit_status; /* as a shell gives it */
    /*
     * Optional: called once, while the child is held just after its exec. A tracer that follows the
     * child calls it; otherwise command_release holds the child for that moment by itself.
     */
    void (*at_exec)(void *data);
    void *at_exec_data;
    bool children_were_ignored; /* SIGCHLD, before the spawn */
};

/* As a shell would, in PATH unless the name has a slash. */
struct sonde_error *command_find_program(const char *name, char **out);

struct sonde_error *command_spawn(char *const *arguments, struct command **out);

/* Lets the child exec, and reports whether it could. */
struct sonde_error *command_release(struct command *command);

void command_ended(struct command *command, int wait_status);

/* Does not wait. */
bool command_has_ended(struct command *command);

/* For a run that failed to start. */
void command_kill(struct command *command);

/* A command that still runs is left running. Accepts NULL. */
void command_free(struct command *command);

#endif
