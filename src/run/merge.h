/* Several sources as one: an event is released once every source's watermark has passed it. */
#ifndef RUN_MERGE_H
#define RUN_MERGE_H

#include "source/source.h"

struct merge;

/* The sources stay the caller's, and must outlive the merge. */
struct merge *merge_new(struct source *const *sources, size_t count);
void merge_add(struct merge *merge, struct source *source);
void merge_free(struct merge *merge);

/* From now on, events that lack their callers borrow them from those of the first source. */
void merge_lend_stacks(struct merge *merge, struct catalog *catalog);

/* Fills a zeroed batch without waiting. `busy` says whether any source had something. */
struct sonde_error *merge_read(struct merge *merge, struct batch *out, bool *busy);

/* Whether there are sources that watch the target, and all of them have ended. */
bool merge_target_is_gone(const struct merge *merge);

#endif
