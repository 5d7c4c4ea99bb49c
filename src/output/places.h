/* Points, frames and stacks, and the lines that end every JSON output. */
#ifndef OUTPUT_PLACES_H
#define OUTPUT_PLACES_H

#include "output/printer.h"
#include "stream/stream.h"

/* The keys `label` and `approximate`, where they apply. */
void marks_as_json(struct buffer *out, const struct event_type *type, bool approximate);

/* The keys `began_earlier` and `unfinished`, for an event with those flags. */
void cut_flags_as_json(struct buffer *out, uint8_t event_flags);

/* The keys symbol, object, address, file and line, as far as they are known. */
void point_as_json(struct buffer *out, const struct catalog *catalog, uint32_t point);
void frame_as_json(struct buffer *out, const struct catalog *catalog, uint32_t frame);

/* The function is that of the point, if it has one, and the address and line are the frame's. */
void exact_place_as_json(struct buffer *out, const struct catalog *catalog, uint32_t point,
                         uint32_t frame);

/* A list of frames, innermost first. */
void stack_as_json(struct buffer *out, const char *key, const struct catalog *catalog,
                   uint32_t stack);

/* As in "parse (parser.c:285)"; the second adds " [inlined]" where that is so. */
void frame_place_as_text(struct buffer *out, const struct catalog *catalog, uint32_t frame);
void frame_as_text(struct buffer *out, const struct catalog *catalog, uint32_t frame);

/* A line for each frame, with `indent` before it and a newline after it. */
void stack_as_text(struct buffer *out, const struct catalog *catalog, uint32_t stack,
                   const char *indent);
/* The same, with one line that counts the further rounds of a recursion. */
void deep_stack_as_text(struct buffer *out, const struct catalog *catalog, uint32_t stack,
                        const char *indent);

/* Only the functions, as in "write ← flush ← main". */
void stack_as_line(struct buffer *out, const struct catalog *catalog, uint32_t stack);

/* The event, with its function if its name does not say. Borrowed until `scratch` is used again. */
const char *skip_name(const struct catalog *catalog, uint32_t id, struct buffer *scratch);
void skip_as_json(struct buffer *out, const struct catalog *catalog, uint32_t id);
void print_skipped_as_json(struct printer *printer, const struct catalog *catalog);

/* The keys that every summary has. */
void summary_as_json(struct buffer *out, const struct sonde_summary *summary);

/* Leaves the line open for more keys: end it with json_close_line. */
void open_summary_as_json(struct buffer *out, const struct sonde_stream *stream);

#endif
