/* The addresses and identifiers that the kernel's printf shows for %pI4, %pM, %pU and the like. */
#ifndef OUTPUT_TRACE_POINTER_TEXT_H
#define OUTPUT_TRACE_POINTER_TEXT_H

#include "base/buffer.h"
#include "base/cursor.h"

/* `form` is what follows %p. False if it is not known, or there are too few bytes. */
bool pointer_text_append(struct buffer *out, const char *form, struct cursor bytes);

#endif
