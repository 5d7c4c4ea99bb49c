/* Turns the rings and counters of every thread into batches, in time order. */
#ifndef ENGINE_READER_READER_H
#define ENGINE_READER_READER_H

#include "engine/memory/lane.h"
#include "engine/program/definitions.h"
#include "target/setup.h"

struct reader;

struct reader *reader_new(const struct run_setup *setup, struct handover *handover,
                          const struct definitions *definitions);
/* Once the tracer has finished. */
void reader_free(struct reader *reader);

/* Forgets what processes have done that were attached before the run began. */
void reader_open_window(struct reader *reader);
/* Nothing that a thread does from now on is reported. The tracer must end before the next read. */
void reader_close_window(struct reader *reader);

void reader_read(struct reader *reader, struct batch *out);

/* Makes room in the rings, keeping their events for the next read. */
void reader_read_ahead(struct reader *reader);

#endif
