/* The kernel adds up spans with the fields of their two events. This gives them the span's own. */
#ifndef SPANS_JOINED_TALLY_H
#define SPANS_JOINED_TALLY_H

#include "spans/sides.h"
#include "stream/tally.h"

/* For an event that has TALLY_HAS_BOTH_SIDES: appends its payload as a tally of `span_type`. */
void tally_join_sides(const struct event *event, const struct sides *sides,
                      const struct binding *start, const struct tally_request *request,
                      const struct event_type *span_type, struct buffer *payload);

#endif
