/*
 * A checkpoint repeats the events that began the calls and waits which are under way. A reader that
 * wants a later range of time starts from there, and need not decode all that came before.
 */
#ifndef STREAM_RECORDING_CHECKPOINT_H
#define STREAM_RECORDING_CHECKPOINT_H

#include "stream/open_enters.h"
#include "stream/recording/event_codec.h"
#include "stream/waits.h"

struct checkpoints {
    struct open_enters enters;
    struct waits waits;
    uint64_t events_since; /* the last checkpoint */
    struct event_encoder encoder;
};

void checkpoints_init(struct checkpoints *checkpoints, const struct catalog *catalog);
void checkpoints_free(struct checkpoints *checkpoints);

/* Takes each event as it is recorded. */
void checkpoints_follow(struct checkpoints *checkpoints, const struct event *events, size_t count);

/* Between two chunks of events: the columns of a checkpoint if one is due, else NULL. */
struct event_encoder *checkpoints_take(struct checkpoints *checkpoints);

#endif
