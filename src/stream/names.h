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

/* As for a point; `whole_path` is for stacks as text. */
const char *frame_symbol_name(const struct catalog *catalog, uint32_t frame, bool whole_path,
                              struct buffer *scratch);

#endif
