/* What a signal's siginfo says of where it came from. */
#ifndef PROCESS_SIGNAL_CODES_H
#define PROCESS_SIGNAL_CODES_H

#include <signal.h>
#include <stdbool.h>

/* As in sigaction(2), such as "SEGV_MAPERR"; NULL for a code that is not known. */
const char *signal_code_name(int signal, int code);

/* Whether si_addr is that of a fault. */
bool signal_has_address(const siginfo_t *info);

/* The process that sent it, or the child of a SIGCHLD; 0 for the kernel. */
pid_t signal_sender(const siginfo_t *info);

#endif
