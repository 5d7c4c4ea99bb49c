#include "base/text.h"
#include "base/units.h"
#include "output/top/top.h"

#include <curses.h>
#include <math.h>

enum {
    COLUMN_WIDTH = 9,
    ROOMY_COLUMNS = 110,
    HEADER_LINES = 3,
};

static const char help[] = "Up, Down, j, k     move; also PgUp, PgDn, Home and End\n"
                           "Enter              the row's histogram, callers and callees\n"
                           "Left, Right, <, >  sort by another column\n"
                           "Tab                the next kind of event\n"
                           "/                  search; Esc ends it\n"
                           "Space, p           pause the screen; counting goes on\n"
                           "a                  add a probe\n"
                           "d                  remove the row's probe\n"
                           "q                  let the target go, and quit\n"
                           "\n"
                           "Rates, Self now and Busy cover the time since the last refresh, and\n"
                           "the rest the whole run. For calls and waits they are shares of one\n"
                           "thread, and those under way count up to now. Busy includes what it\n"
                           "calls. Waiting is how many threads are in that wait.\n";

size_t top_page_height(void)
{
    return (size_t)MAX(LINES - HEADER_LINES - 1, 1);
}

static void draw_line(int y, attr_t attributes, const char *text)
{
    SCOPED_BUFFER line = {0};
    size_t width = (size_t)MAX(COLS, 1);
    text_append_clipped(&line, text, width);
    text_append_repeated(&line, ' ', width - MIN(text_width(buffer_string(&line)), width));
    attrset(attributes);
    mvaddstr(y, 0, buffer_string(&line));
    attrset(A_NORMAL);
}

static void draw_title(struct top *top)
{
    const struct sonde_stream *stream = top->sheets.stream;
    struct sonde_summary summary = {.size = sizeof summary};
    sonde_stream_summary(stream, &summary);
    SCOPED_BUFFER line = {0};
    buffer_format(&line, "sonde top  %s  %s events/s  %s point%s",
                  units_time(top->sheets.refreshed_ns - stream->start_ns).text,
                  units_rounded(round(top->sheets.event_rate)).text,
                  units_count(summary.armed).text, plural(summary.armed));
    if (summary.skipped)
        buffer_format(&line, ", %s skipped", units_count(summary.skipped).text);
    if (summary.lost)
        buffer_format(&line, "  %s LOST", units_count(summary.lost).text);
    if (top->paused)
        buffer_text(&line, "  PAUSED");
    const char *command = catalog_find_property(stream->catalog, PROPERTY_COMMAND);
    buffer_format(&line, "  %s", command ? command : "");
    draw_line(0, A_BOLD, buffer_string(&line));

    line.size = 0;
    for (enum sheet_kind kind = 0; kind < SHEET_END; kind++) {
        const struct sheet *sheet = &top->sheets.all[kind];
        if (sheet->rows.count)
            buffer_format(&line, kind == top->sheet ? "[%s %s]  " : " %s %s   ", sheet->title,
                          units_count(sheet->rows.count).text);
    }
    const struct heap *heap =
        sheet_is_of_heap(top->sheet) ? top->sheets.heaps.of[top->sheet - SHEET_HEAP] : NULL;
    if (heap)
        buffer_format(&line, "%s %s  ",
                      resource_amount(heap_resource(heap), heap_live_bytes(heap)).text,
                      top->sheet == SHEET_DESCRIPTORS ? "open" : "live");
    if (top->search.size)
        buffer_format(&line, "%zu with \"%s\"", top->listed.count, buffer_string(&top->search));
    draw_line(1, A_NORMAL, line.size ? buffer_string(&line) : "No events yet.");
}

static struct short_text number_as_text(double number, enum number_style style)
{
    struct short_text out;
    uint64_t whole = (uint64_t)fmin(fmax(number, 0), 0x1p63);
    if (style == AS_TIME)
        return number < 0 ? (struct short_text){""} : units_time(whole);
    if (style == AS_BYTES)
        return units_bytes(whole);
    if (style == AS_PERCENT)
        (void)snprintf(out.text, sizeof out.text, "%.1f%%", fmin(number, 99999));
    else if (fabs(number) < 1e6)
        (void)snprintf(out.text, sizeof out.text, "%s%.30s", number <= -0.5 ? "-" : "",
                       units_count((uint64_t)llround(fabs(number))).text);
    else
        (void)snprintf(out.text, sizeof out.text, "%s%.30s", number < 0 ? "-" : "",
                       units_rounded(fabs(number)).text);
    return out;
}

static bool shows_column(const struct top *top, size_t column)
{
    return !top->sheets.all[top->sheet].columns[column].is_dispensable || COLS >= ROOMY_COLUMNS ||
           column == top->sort_columns[top->sheet];
}

static void append_cell(struct buffer *line, const struct sheet_column *column, const char *text)
{
    size_t width = MAX(strlen(column->title) + 2, COLUMN_WIDTH);
    text_append_repeated(line, ' ', width - MIN(text_width(text), width));
    buffer_text(line, text);
}

static void draw_column_titles(const struct top *top)
{
    const struct sheet *sheet = &top->sheets.all[top->sheet];
    SCOPED_BUFFER line = {0};
    for (size_t column = 0; column < sheet->column_count; column++) {
        SCOPED_FREE char *title =
            text_format("%s%s", column == top->sort_columns[top->sheet] ? "▾" : "",
                        sheet->columns[column].title);
        if (shows_column(top, column))
            append_cell(&line, &sheet->columns[column], title);
    }
    buffer_text(&line, top->sheet == SHEET_HEAP          ? "  Allocated at"
                       : top->sheet == SHEET_DESCRIPTORS ? "  Opened at"
                       : top->sheet == SHEET_MAPPINGS    ? "  Mapped at"
                                                         : "  Name");
    draw_line(HEADER_LINES - 1, A_REVERSE, buffer_string(&line));
}

static void draw_row(struct top *top, int y, const struct sheet_row *row, attr_t attributes)
{
    const struct sheet *sheet = &top->sheets.all[top->sheet];
    SCOPED_BUFFER line = {0};
    for (size_t column = 0; column < sheet->column_count; column++)
        if (shows_column(top, column))
            append_cell(
                &line, &sheet->columns[column],
                units_mark(number_as_text(row->numbers[column], sheet->columns[column].style),
                           row->approximate)
                    .text);
    buffer_text(&line, "  ");
    sheet_row_name(&top->sheets, top->sheet, row, &line);
    draw_line(y, attributes, buffer_string(&line));
}

static void draw_table(struct top *top)
{
    size_t height = top_page_height();
    top->first_line = MIN(top->first_line, top->cursor);
    if (top->cursor >= top->first_line + height)
        top->first_line = top->cursor - height + 1;
    for (size_t i = top->first_line; i < MIN(top->listed.count, top->first_line + height); i++)
        draw_row(top, (int)(HEADER_LINES + i - top->first_line), top->listed.items[i],
                 i == top->cursor ? A_BOLD | A_UNDERLINE : A_NORMAL);
}

static void draw_page(struct top *top, int y, char *text)
{
    size_t count = 0, height = (size_t)MAX(LINES - 1 - y, 1);
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        count++;
    top->page_line = MIN(top->page_line, count - MIN(height, count));
    for (size_t i = 0; text && i < top->page_line + height; i++) {
        const char *line = strsep(&text, "\n");
        if (i >= top->page_line)
            draw_line(y++, A_NORMAL, line);
    }
}

/* Its lines cover the end of the table. */
static void draw_message(struct top *top)
{
    SCOPED_FREE char *text = text_copy(buffer_string(&top->message));
    for (int y = LINES - 1; y >= HEADER_LINES; y--) {
        char *newline = strrchr(text, '\n');
        SCOPED_BUFFER line = {0};
        text_append_fitted(&line, newline ? newline + 1 : text, (size_t)COLS);
        draw_line(y, A_BOLD, buffer_string(&line));
        if (!newline)
            return;
        *newline = 0;
    }
}

static const char *end_that_fits(const char *text, size_t width)
{
    for (uint32_t code; text_width(text) > width;)
        text += MAX(utf8_decode(text, strlen(text), &code), 1);
    return text;
}

static void draw_bottom(struct top *top)
{
    static const char *const prompts[] = {[PROMPT_SEARCH] = "Search", [PROMPT_ADD] = "Add a probe"};
    curs_set(top->prompt != PROMPT_NONE);
    if (top->prompt) {
        SCOPED_FREE char *line =
            text_format("%s: %s", prompts[top->prompt], buffer_string(&top->typed));
        const char *shown = end_that_fits(line, (size_t)MAX(COLS, 1) - 1);
        draw_line(LINES - 1, A_NORMAL, shown);
        move(LINES - 1, (int)text_width(shown));
    } else if (top->message.size) {
        draw_message(top);
    } else {
        draw_line(
            LINES - 1, A_DIM,
            top->page == PAGE_TABLE
                ? "q quit  ? help  Enter details  </> sort  / search  Space pause  a add  d remove"
                : "Esc back  Up/Down scroll  q quit");
    }
}

void top_draw(struct top *top)
{
    erase();
    draw_title(top);
    SCOPED_BUFFER text = {0};
    const struct sheet_row *row = top_selected(top);
    if (top->page == PAGE_HELP) {
        draw_line(HEADER_LINES - 1, A_REVERSE, "Keys");
        buffer_text(&text, help);
        draw_page(top, HEADER_LINES, buffer_string(&text));
    } else if (top->page == PAGE_DETAILS && row) {
        draw_column_titles(top);
        draw_row(top, HEADER_LINES, row, A_BOLD);
        sheet_row_details(&top->sheets, top->sheet, row, (size_t)COLS, &text);
        draw_page(top, HEADER_LINES + 2, buffer_string(&text));
    } else {
        draw_column_titles(top);
        draw_table(top);
    }
    draw_bottom(top);
    refresh();
}
