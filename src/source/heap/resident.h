/*
 * Watches how much private memory each process has resident, so that the heap's report can say when
 * that has grown by much more than its blocks. The results are properties of the catalog.
 */
#ifndef SOURCE_HEAP_RESIDENT_H
#define SOURCE_HEAP_RESIDENT_H

#include "engine/memory/lane.h"

struct resident_watch;

struct resident_watch *resident_watch_new(struct catalog *catalog);
void resident_watch_free(struct resident_watch *watch);

/* On the tracer's side: growth counts from the first lane of each image. */
void resident_watch_begin(struct resident_watch *watch, const struct lane *lane);
/* Reads a process that is about to exit, however long ago the last poll was. */
void resident_watch_see_exit(struct resident_watch *watch, const struct image *image);

/* On the reader's side. The first reads a few processes, if it is time to. */
void resident_watch_poll(struct resident_watch *watch);
void resident_watch_end(struct resident_watch *watch, const struct image *image);
/* Reads those that still run at the end. */
void resident_watch_close(struct resident_watch *watch);

#endif
