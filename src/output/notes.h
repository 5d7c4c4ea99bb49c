/* The notes of analysis/notes.h, as text and as JSON. */
#ifndef OUTPUT_NOTES_H
#define OUTPUT_NOTES_H

#include "analysis/notes.h"
#include "output/printer.h"

void print_note(struct printer *printer, const struct note *note);

/* The key "notes": a list of objects with a `kind` and a `text`. */
void notes_as_json(struct buffer *out, const struct notes *notes);

#endif
