#include "base/text.h"
#include "output/report/rows.h"
#include "output/top/top.h"
#include "stream/names.h"

#include <curses.h>
#include <sonde/run.h>

enum {
    ESCAPE = 27,
    DELETE = 127,
    KILL_LINE = 'U' - '@',
};

static int compare_rows(const void *first, const void *second, void *data)
{
    const struct sheet_row *a = *(const struct sheet_row *const *)first;
    const struct sheet_row *b = *(const struct sheet_row *const *)second;
    size_t column = *(const size_t *)data;
    int order = COMPARE(b->numbers[column], a->numbers[column]);
    for (size_t i = 0; i < SHEET_MOST_COLUMNS && !order; i++)
        order = COMPARE(b->numbers[i], a->numbers[i]);
    return order ? order : COMPARE(a, b);
}

static void choose_sheet_with_rows(struct top *top)
{
    for (size_t tried = 0; tried < SHEET_END && !top->sheets.all[top->sheet].rows.count; tried++)
        top->sheet = (top->sheet + 1) % SHEET_END;
}

void top_list_rows(struct top *top)
{
    choose_sheet_with_rows(top);
    top->listed.count = 0;
    SCOPED_BUFFER name = {0};
    VECTOR_EACH (row, &top->sheets.all[top->sheet].rows) {
        name.size = 0;
        if (top->search.size)
            sheet_row_name(&top->sheets, top->sheet, row, &name);
        if (strcasestr(buffer_string(&name), buffer_string(&top->search)))
            VECTOR_PUSH(&top->listed, row);
    }
    if (top->listed.count)
        qsort_r(top->listed.items, top->listed.count, sizeof *top->listed.items, compare_rows,
                &top->sort_columns[top->sheet]);
    top->cursor = 0;
    for (size_t i = 0; i < top->listed.count && top->follows_row; i++)
        if (top->listed.items[i]->id == top->followed.id &&
            top->listed.items[i]->type == top->followed.type)
            top->cursor = i;
}

const struct sheet_row *top_selected(const struct top *top)
{
    return top->listed.count ? top->listed.items[top->cursor] : NULL;
}

static void list_afresh(struct top *top)
{
    top->follows_row = false;
    top_list_rows(top);
}

static void follow_selected(struct top *top)
{
    top->follows_row = top_selected(top) != NULL;
    if (top->follows_row)
        top->followed = *top_selected(top);
}

static void move_by(struct top *top, long lines)
{
    if (top->page != PAGE_TABLE) {
        top->page_line = (size_t)MAX((long)top->page_line + lines, 0);
        return;
    }
    top->cursor = (size_t)MAX(MIN((long)top->cursor + lines, (long)top->listed.count - 1), 0);
    follow_selected(top);
    top->follows_row &= top->cursor > 0;
}

static void turn_to(struct top *top, enum top_page page)
{
    top->page = top->page == page ? PAGE_TABLE : page;
    top->page_line = 0;
    if (top->page == PAGE_DETAILS)
        follow_selected(top);
}

static void shift_sort(struct top *top, bool forwards)
{
    size_t count = top->sheets.all[top->sheet].column_count;
    size_t *column = &top->sort_columns[top->sheet];
    *column = (*column + (forwards ? 1 : count - 1)) % count;
    top_list_rows(top);
}

static void tell_outcome(struct top *top, struct sonde_error *error, const char *done,
                         const char *name)
{
    if (error)
        buffer_text(&top->message, sonde_error_message(error));
    else
        buffer_format(&top->message, "%s %s", done, name);
    sonde_error_free(error);
}

static void remove_selected(struct top *top)
{
    const struct sheet_row *row = top_selected(top);
    if (!row || (top->sheet != SHEET_CALLS && top->sheet != SHEET_HITS)) {
        buffer_text(&top->message, "This row is not a probe's.");
        return;
    }
    SCOPED_BUFFER scratch = {0};
    const char *name = row_event_name(top->sheets.aggregate, row->id, &scratch);
    struct sonde_error *error = sonde_run_remove_probe(top->sheets.stream, name);
    if (!error)
        map_put(&top->sheets.removed_points, aggregate_key(top->sheets.aggregate, row->id).point,
                true);
    tell_outcome(top, error, "Removed", name);
}

static void edit(struct buffer *typed, int key)
{
    if (key == KILL_LINE || key == ESCAPE) {
        typed->size = 0;
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        while (typed->size && (typed->data[--typed->size] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key <= UINT8_MAX) {
        buffer_byte(typed, (uint8_t)key);
    }
}

static void take_key_at_prompt(struct top *top, int key)
{
    enum top_prompt prompt = top->prompt;
    edit(&top->typed, key);
    if (key == '\n' || key == KEY_ENTER || key == ESCAPE)
        top->prompt = PROMPT_NONE;
    const char *typed = buffer_string(&top->typed);
    if (prompt == PROMPT_SEARCH) {
        top->search.size = 0;
        buffer_text(&top->search, typed);
        list_afresh(top);
    } else if (!top->prompt && *typed) {
        tell_outcome(top, sonde_run_add_probe(top->sheets.stream, typed), "Added", typed);
    }
}

static long lines_moved_by(int key)
{
    static const struct {
        int key, other_key;
        long lines, pages;
    } moves[] = {
        {KEY_UP, 'k', -1, 0},   {KEY_DOWN, 'j', 1, 0},         {KEY_PPAGE, 'b', 0, -1},
        {KEY_NPAGE, 'f', 0, 1}, {KEY_HOME, 'g', INT32_MIN, 0}, {KEY_END, 'G', INT32_MAX, 0},
    };
    for (size_t i = 0; i < COUNT_OF(moves); i++)
        if (key == moves[i].key || key == moves[i].other_key)
            return moves[i].lines + moves[i].pages * (long)top_page_height();
    return 0;
}

static void take_command(struct top *top, int key)
{
    switch (key) {
    case 'q':
        top->quits = true;
        break;
    case '?':
    case 'h':
        turn_to(top, PAGE_HELP);
        break;
    case '\n':
    case KEY_ENTER:
        turn_to(top, PAGE_DETAILS);
        break;
    case ESCAPE:
        top->search.size = top->page == PAGE_TABLE ? 0 : top->search.size;
        top->page = PAGE_TABLE;
        top_list_rows(top);
        break;
    case '<':
    case KEY_LEFT:
        shift_sort(top, false);
        break;
    case '>':
    case 's':
    case KEY_RIGHT:
        shift_sort(top, true);
        break;
    case '\t':
        top->sheet = (top->sheet + 1) % SHEET_END;
        list_afresh(top);
        break;
    case ' ':
    case 'p':
        top->paused = !top->paused;
        break;
    case '/':
    case 'a':
        top->page = PAGE_TABLE;
        top->prompt = key == '/' ? PROMPT_SEARCH : PROMPT_ADD;
        top->typed.size = 0;
        break;
    case 'd':
        remove_selected(top);
        break;
    default:
        if (lines_moved_by(key))
            move_by(top, lines_moved_by(key));
    }
}

void top_take_key(struct top *top, int key)
{
    if (key == KEY_RESIZE)
        return;
    top->message.size = 0;
    (top->prompt ? take_key_at_prompt : take_command)(top, key);
}
