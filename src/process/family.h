/* Which processes descend from which, as /proc has it at the moment. */
#ifndef PROCESS_FAMILY_H
#define PROCESS_FAMILY_H

#include "process/proc.h"

bool pid_list_has(const pid_list *list, pid_t pid);

/*
 * Appends the living processes below any of the roots, which end with 0, parents first. sonde may
 * be among them, as when it traces the shell that started it; it and its children are left out.
 */
void family_list_descendants(const pid_t *roots, pid_list *out);

/* Appends the processes that have the same memory as a thread, its own among them. */
void family_list_sharers(pid_t tid, pid_list *out);

/* A process's first thread is a zombie from its own end, while others may run on. */
bool process_lives(pid_t pid, struct proc_status *status);

/* As in "12 (nginx), 13 (nginx) and 40 more", without those that have ended. NULL if all have. */
char *family_describe(const pid_list *pids);

#endif
