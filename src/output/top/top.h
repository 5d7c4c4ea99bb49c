/* The state of the live table's screen. */
#ifndef OUTPUT_TOP_TOP_H
#define OUTPUT_TOP_TOP_H

#include "output/top/sheets.h"

enum top_page {
    PAGE_TABLE,
    PAGE_DETAILS,
    PAGE_HELP,
};

enum top_prompt {
    PROMPT_NONE,
    PROMPT_SEARCH,
    PROMPT_ADD,
};

struct top {
    struct sheets sheets;
    enum sheet_kind sheet;
    size_t sort_columns[SHEET_END];
    VECTOR(const struct sheet_row *) listed; /* the rows that the search leaves, in order */

    size_t cursor;
    size_t first_line;
    /* Once the user has moved it, the cursor stays with its row as the order changes. */
    bool follows_row;
    struct sheet_row followed;

    enum top_page page;
    size_t page_line;
    enum top_prompt prompt;
    struct buffer typed;
    struct buffer search;
    struct buffer message; /* shown until the next key */
    unsigned notes_told;   /* a bit for each kind */
    int previous_key;
    bool paused;
    bool quits;
};

/* Due after the rows, the sheet, the order or the search change. */
void top_list_rows(struct top *top);

/* NULL if the list is empty. */
const struct sheet_row *top_selected(const struct top *top);

void top_draw(struct top *top);
size_t top_page_height(void);
void top_take_key(struct top *top, int key);

#endif
