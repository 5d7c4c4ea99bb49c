/* The probes that a user has kept under names, in one file of theirs. */
#ifndef SPEC_SAVED_H
#define SPEC_SAVED_H

#include "base/buffer.h"
#include "spec/probe.h"

/* Appends them; each has a group and an event. That there is no file is no error. */
struct sonde_error *saved_probes_read(struct probe_list *list);

/* Keeps other writers out until the descriptor is closed. Take it before reading. */
struct sonde_error *saved_probes_lock(int *fd);
struct sonde_error *saved_probes_write(const struct probe *const *probes, size_t count);

/* `glob` is EVENT or GROUP:EVENT. */
bool probe_has_name(const struct probe *probe, const char *glob);

/* Adds the saved probes that a name of -e stands for, and says whether there were any. */
struct sonde_error *saved_probes_select(const char *name, struct probe_list *list, bool *found);

/*
 * Appends a definition without its name, in the newer spelling, and with the file at `path` as its
 * OBJECT unless that is NULL.
 */
void probe_write_unnamed(const struct probe *probe, const char *path, struct buffer *out);

#endif
