/*
 * Keeps calls nested where two sources report those of one thread. The probes end a program's open
 * calls when it exits or execs, and at that moment its thread is inside calls of the kernel. Those
 * are ended first, as unfinished, and their own exits are left out when they come.
 */
#ifndef RUN_CALL_ORDER_H
#define RUN_CALL_ORDER_H

#include "stream/catalog.h"
#include "stream/event.h"

struct call_order;

struct call_order *call_order_new(const struct catalog *catalog);
/* Accepts NULL. */
void call_order_free(struct call_order *order);

/* Replaces the batch's events with ones that last until the next call. */
void call_order_mend(struct call_order *order, struct batch *batch);

#endif
