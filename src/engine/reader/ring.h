/* The controller's end of one thread's ring. Nothing that it reads there is trusted. */
#ifndef ENGINE_READER_RING_H
#define ENGINE_READER_RING_H

#include "engine/reader/folding.h"
#include "engine/reader/records.h"
#include "engine/reader/tick_clock.h"

struct ring {
    struct lane *lane;
    uint64_t tail;
    uint64_t head;       /* when it was last looked at */
    uint64_t next_ticks; /* of the record at the tail, or of the lane's end */
    uint64_t ended_ticks;
    /* The thread has read the clock for a record that is not there yet. */
    bool in_flight;
    uint64_t settled_ticks; /* no record that is still to come is earlier */
    uint64_t released;
    uint64_t waited_ticks; /* by the thread, for room; the reader takes them from here */
    uint64_t lost_events;  /* reported so far */
    uint64_t name_due;     /* in ticks */
    bool was_active;
    struct folding folding;
    bool is_punctual; /* time does not pass a fold that was asked for, until it is there */
};

static inline uint64_t record_low_ticks(struct record record)
{
    return record.place >> RECORD_PLACE_BITS << 32 | record.ticks;
}

/* A record has the low 48 bits of the clock: hours' worth, before `now` or after. */
static inline uint64_t record_ticks(struct record record, uint64_t now)
{
    return now + (uint64_t)((int64_t)((record_low_ticks(record) - now) << 16) >> 16);
}

/* `now` was read before. Returns the events that have been dropped since the last look. */
uint64_t ring_look(struct ring *ring, uint64_t now);

/* The last look, though the thread goes on. Returns the same. */
uint64_t ring_end(struct ring *ring);

static inline bool ring_has_next(const struct ring *ring)
{
    return ring->tail != ring->head || ring->ended_ticks;
}

/* The arguments of ring_consume that say how far to go. */
struct ring_stretch {
    const struct tick_clock *clock;
    uint64_t now;
    uint64_t until;
    size_t most_events;
};

/* Interprets the records up to `until`, or until the sink has `most_events`. */
void ring_consume(struct ring *ring, struct interpreter *interpreter,
                  const struct tick_clock *clock, uint64_t now, uint64_t until, size_t most_events);

/* Lets the thread use what has been consumed. */
void ring_release(struct ring *ring);

#endif
