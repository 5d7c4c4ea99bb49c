/* Working under the limits that were meant for the traced program, which are sonde's too. */
#ifndef CLI_LIMITS_H
#define CLI_LIMITS_H

/* Running out of memory then ends the process with a message, and this status. */
void limits_watch_memory(int status);
/* For a signal handler. Does not return if lack of memory is the likely cause. */
void limits_explain_crash(void);

/* Calls `run` on a stack that is large enough, and returns its result. */
int limits_run_with_stack(int (*run)(void *data), void *data);

#endif
