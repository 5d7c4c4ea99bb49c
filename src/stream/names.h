/* What things are called. Each result is borrowed until `scratch` is used again. */
#ifndef STREAM_NAMES_H
#define STREAM_NAMES_H

#include "stream/catalog.h"

/* The counter of a run's elapsed time. */
#define WALL_CLOCK_EVENT "duration_time"

const char *path_file_name(const char *path);

/* Demangled, or libfoo.so.1[+0xd370] without a symbol; NULL for a point with no place in code. */
const char *point_symbol_name(const struct catalog *catalog, uint32_t point,
                              struct buffer *scratch);
const char *point_event_name(const struct catalog *catalog, uint32_t point, struct buffer *scratch);
/* For people: a call by its function and all else by its event, each with its probe's label. */
const char *point_shown_name(const struct catalog *catalog, uint32_t point, struct buffer *scratch);
/* Adds the label of a type's probe to a name, which may be in `scratch`: `parse [if len > 9]`. */
const char *name_with_label(const char *name, const struct event_type *type,
                            struct buffer *scratch);

/* As for a point; `whole_path` is for stacks as text. */
const char *frame_symbol_name(const struct catalog *catalog, uint32_t frame, bool whole_path,
                              struct buffer *scratch);

/* The file that tells a frame's function from another of its name; NULL if that is not known. */
const char *frame_home(const struct frame *frame);

/* The same for cpu_core/cycles/ as for cpu_atom/cycles/. */
const char *name_without_core_kind(const char *event);

/* The field that a user means by a name. */
bool type_find_field(const struct event_type *type, const char *name, uint32_t *index);

/* Ends the symbol of a point that stands for the calls into a library. */
#define IMPORT_SUFFIX "@plt"

#endif
