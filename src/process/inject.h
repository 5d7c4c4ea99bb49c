/*
 * System calls made by a stopped thread on our behalf. At every moment in between, the thread
 * would resume unharmed if the controller died.
 */
#ifndef PROCESS_INJECT_H
#define PROCESS_INJECT_H

#include "arch/registers.h"
#include "process/maps.h"
#include "process/memory.h"
#include "process/seccomp.h"

struct injection {
    pid_t tid;
    const struct memory *memory;
    const struct filter *filters; /* a call that they forbid fails with EPERM, unmade */
    struct live_address trampoline;
    struct live_address frame;
    struct registers original;
    uint64_t signal_mask;
    bool has_run;
    bool failed;
    bool knows_locks, has_locks; /* whether the process has locked memory, once that was read */
};

/* Writes the trampoline into the unused end of the vDSO. False if there is no room for it. */
bool injection_place_trampoline(const struct memory *memory, const struct process_maps *maps,
                                struct live_address *out);

/* The one that an earlier run has left, or 0. */
struct live_address injection_find_trampoline(const struct memory *memory,
                                              const struct process_maps *maps);

/* The same for the code of arch/remainder.h, which lies just below. It returns its place, or 0. */
struct live_address injection_place_remainder(const struct memory *memory,
                                              const struct process_maps *maps);
/* And for that of arch/detours.h, below the remainder's. */
struct live_address injection_place_detours(const struct memory *memory,
                                            const struct process_maps *maps);
/* Whether a call of the remainder, perhaps an earlier run's, ends at `pc`. */
bool injection_is_in_remainder(const struct memory *memory, struct live_address pc);

/* The thread must be at a clean stop. */
void injection_begin(struct injection *injection, pid_t tid, const struct memory *memory,
                     struct live_address trampoline);

/* The call's result, which is a negated errno on failure; -ESRCH if it could not be made. */
long injection_call(struct injection *injection, long number,
                    const uint64_t arguments[SYSTEM_CALL_ARGUMENTS]);

/*
 * Instead of injection_call and injection_end: the thread makes the call when it is resumed, and
 * then goes on from where it was without another stop. False if it has been left as it was.
 */
bool injection_launch(struct injection *injection, const struct system_call *call);

#define INJECT(injection, number, ...) \
    injection_call(injection, number, (const uint64_t[SYSTEM_CALL_ARGUMENTS]){__VA_ARGS__})

/* As mmap, but the memory is not locked, nor counted as such, after the program's mlockall. */
long injection_map(struct injection *injection, uint64_t place, uint64_t size, int protection,
                   int flags, int fd);

/* Puts a few bytes where the next call can read them. */
struct live_address injection_data(struct injection *injection, const void *data, size_t size);

/* Leaves the thread as it was, at a new clean stop unless it has died. */
void injection_end(struct injection *injection);

#endif
