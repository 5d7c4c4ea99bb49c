/* Buffered text on its way to a file, with what is known of the terminal behind it. */
#ifndef OUTPUT_PRINTER_H
#define OUTPUT_PRINTER_H

#include "base/error.h"
#include "base/text.h"

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_ACCENT,
    STYLE_BAD,
    STYLE_GOOD,
};

struct printer {
    FILE *file;
    struct buffer text; /* append to it, and end each line with printer_end_line */
    size_t columns;     /* SIZE_MAX unless the file is a terminal */
    size_t lines;       /* likewise */
    bool is_terminal;
    bool colour;
    bool keeps_names_whole;
    int write_errno; /* of the first write that failed; later text is dropped */
};

struct printer printer_on(FILE *file);

/* Appends the newline, if there is none, and writes when enough has gathered. */
void printer_end_line(struct printer *printer);

/* Writes if enough has gathered, for output that is not made of lines. */
void printer_spill(struct printer *printer);

/* A whole line, made safe for a terminal. */
void printer_line(struct printer *printer, enum style style, const char *format, ...)
    PRINTF_LIKE(3);
void printer_blank_line(struct printer *printer);

/* Shortens the names of functions in `text` from `start` on, unless they are to be kept whole. */
void printer_shorten_names(const struct printer *printer, struct buffer *text, size_t start);

/* Holds until the next style; STYLE_PLAIN ends it. */
void printer_style(struct printer *printer, enum style style);

struct sonde_error *printer_flush(struct printer *printer);

/* Flushes and frees. The file stays open. */
struct sonde_error *printer_finish(struct printer *printer);

#endif
