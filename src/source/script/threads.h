/* The life of a struct script_thread in the target. These are operations of the inner source. */
#ifndef SOURCE_SCRIPT_THREADS_H
#define SOURCE_SCRIPT_THREADS_H

#include "source/script/source.h"

struct sonde_error *script_share_store(struct inner_source *inner, struct injection *injection,
                                       struct live_address *out);
void script_note_module(struct inner_source *inner, struct round *round, size_t module);
void script_begin_lane(struct inner_source *inner, const struct lane *lane);
void script_settle_hit(struct inner_source *inner, const struct lane *lane, bool is_done);
void script_close_window(struct inner_source *inner);
void script_end_lane(struct inner_source *inner, const struct lane *lane);

#endif
