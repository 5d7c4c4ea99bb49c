/*
 * The code that the probes put in a target, as they write it. The kernel's source reads this later,
 * when the process may be gone, to tell our doings from the program's.
 */
#ifndef TARGET_STUB_LOG_H
#define TARGET_STUB_LOG_H

#include "patch/patching.h"
#include "process/maps.h"

#include <pthread.h>

/* It never changes once it is in the log. */
struct stub_stretch {
    pid_t tid;     /* of any thread of the process */
    uint64_t time; /* no thread ran it before */
    struct memory_range range;
    struct live_address arena; /* 0 for code that stands for none of the program's */
    uint8_t *code;
    mark_list marks;
    uint64_t origin_base; /* what the marks' origins count from */
};

struct stub_log {
    bool has_reader;   /* without one, nothing is kept */
    bool lends_stacks; /* each hook that takes a stack gives an event: see borrowed_stack.h */
    pthread_mutex_t lock;
    VECTOR(struct stub_stretch *) stretches;
    size_t taken;
    _Atomic uint64_t next_time; /* of the first that is not taken; 0 if there is none */
};

void stub_log_init(struct stub_log *log);
void stub_log_free(struct stub_log *log);

/* What the patching's last arena has from the offset `from` on. */
void stub_log_add_stubs(struct stub_log *log, const struct patching *patching, uint32_t from,
                        const struct memory *memory);
void stub_log_add_trampoline(struct stub_log *log, pid_t tid, struct live_address trampoline);

/* The next one that was written by `time`, or NULL. It lives as long as the log. */
const struct stub_stretch *stub_log_take(struct stub_log *log, uint64_t time);

#endif
