/* The kernel's events that this user can open. */
#ifndef SOURCE_KERNEL_EVENTS_OFFERS_H
#define SOURCE_KERNEL_EVENTS_OFFERS_H

#include "source/kernel/events/event.h"

struct offer {
    const char *name;
    const char *alias; /* or NULL */
    const char *kind;  /* "software", "tracepoint"... */
    const char *note;  /* or NULL */
    bool has_format;
};

/* The offer is borrowed during the visit. */
typedef void offer_visitor(void *data, const struct offer *offer);

void offers_each(offer_visitor *visit, void *data);

#endif
