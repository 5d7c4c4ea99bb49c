/*
 * The address spaces in which a script runs, and the code that each has had. A script knows one by
 * its number, FACT_SPACE. Each fork and each exec makes a new one.
 */
#ifndef SOURCE_SCRIPT_SPACES_H
#define SOURCE_SCRIPT_SPACES_H

#include "source/script/source.h"

/* The number of an image's space. The source must be locked. */
uint64_t script_space_of(struct script_source_state *source, struct image *image);

/* Notes that the image has loaded the module with that index. The source must be locked. */
void script_note_load(struct script_source_state *source, struct image *image, size_t module);

/* An operation of the inner source. From time to time it frees what ended spaces left in maps. */
void script_end_image(struct inner_source *inner, const struct image *image);

#endif
