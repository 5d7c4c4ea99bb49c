/* Tells apart the definitions of one run that probe the same place. */
#ifndef SPEC_LABELS_H
#define SPEC_LABELS_H

#include "spec/probe.h"

/*
 * Compares a new probe with those of the list. Of two that cover the same place, the narrower or
 * else the later one gets a `label`, and so does each that has a name.
 */
void label_overlapping_probes(struct probe_list *list, struct probe *probe);

#endif
