/*
 * A thread can have only one tracer. Where the probe engine is that, `-e wall` asks here for the
 * stops that it would otherwise make itself, and the engine leaves the snapshots here.
 */
#ifndef TARGET_STOP_DESK_H
#define TARGET_STOP_DESK_H

#include "process/snapshot.h"

#include <pthread.h>

typedef VECTOR(struct snapshot) snapshot_list;

struct stop_desk {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pid_t tracer;               /* the engine's thread, or 0 */
    volatile uint32_t *summons; /* that wakes it */
    bool is_attaching;          /* it is seizing threads, so nobody else may */
    bool is_visiting;           /* the sampler has seized some */
    size_t most_bytes;          /* of a stack */
    pid_list asked;
    snapshot_list answers;
};

void stop_desk_init(struct stop_desk *desk);
void stop_desk_free(struct stop_desk *desk);

/* For the engine's thread, before it seizes anything: waits for the sampler to let go. */
void stop_desk_open(struct stop_desk *desk, volatile uint32_t *summons);
/* Once it has attached: the sampler may again stop the threads that nobody traces. */
void stop_desk_note_attached(struct stop_desk *desk);
void stop_desk_close(struct stop_desk *desk);
/* The caller frees the list. */
pid_list stop_desk_take_questions(struct stop_desk *desk);
/* Takes the snapshot, and gives it the present time. */
void stop_desk_answer(struct stop_desk *desk, struct snapshot *snapshot);

/* For the sampler: whether a tracer is the engine. */
bool stop_desk_serves(struct stop_desk *desk, pid_t tracer);
/* A question may go unanswered, as when its thread exits. */
void stop_desk_ask(struct stop_desk *desk, const pid_list *tids);
/* The caller frees them. Every later answer has a time after `*now`. */
snapshot_list stop_desk_take_answers(struct stop_desk *desk, uint64_t *now);
/* Says whether the sampler has threads seized, or is about to. False if it may not begin to. */
bool stop_desk_set_visiting(struct stop_desk *desk, bool is_visiting);

#endif
