/* Aligned columns that fit the terminal. A long table is printed as it is filled. */
#ifndef OUTPUT_TABLE_H
#define OUTPUT_TABLE_H

#include "output/printer.h"

enum column_kind {
    COLUMN_NUMBER, /* to the right, and never cut */
    COLUMN_TEXT,   /* to the left, and cut in the middle to fit */
    COLUMN_NAME,   /* the same for the name of a function, whose templates are shortened */
    COLUMN_LIST,   /* the same for several names, but cut at the end */
};

struct table_column {
    const char *title;
    enum column_kind kind;
    enum style style;
    size_t width;
    bool filled;
};

struct table_entry {
    size_t text; /* an offset in `texts` */
    enum style style;
    bool is_note;
};

/* Start with {.printer = printer}, add the columns, then the cells row by row, and finish. */
struct table {
    struct printer *printer;
    bool no_titles;
    VECTOR(struct table_column) columns;
    VECTOR(struct table_entry) entries;
    struct buffer texts;
    size_t next_column;
    size_t owed; /* the padding that is due if more comes on this line */
    bool laid_out;
};

/* A column in which every cell is empty is left out. `title` is borrowed. */
void table_column(struct table *table, const char *title, enum column_kind kind, enum style style);

/* Copies the text and makes it safe. NULL is an empty cell. */
void table_cell(struct table *table, const char *text);
void table_styled_cell(struct table *table, const char *text, enum style style);

/* A line of its own under the row that was just completed. */
void table_note(struct table *table, const char *text, enum style style);

/* A note for each line of `lines`, and a blank one if that ends with a newline. */
void table_notes(struct table *table, const char *lines, enum style style);

/* Prints what is left, and frees the table. */
void table_finish(struct table *table);

#endif
