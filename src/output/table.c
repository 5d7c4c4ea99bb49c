#include "output/table.h"

enum {
    GAP = 2,
    NARROWEST_TEXT = 12,
    /* Off a terminal nothing is cut, but one long name must not push every row apart. */
    WIDEST_PADDING = 60,
    ENTRIES_HELD = 1 << 16,
};

void table_column(struct table *table, const char *title, enum column_kind kind, enum style style)
{
    size_t width = table->no_titles ? 0 : text_width(title);
    VECTOR_PUSH(&table->columns, (struct table_column){title, kind, style, width, false});
}

/* A list still says something when it is cut, so it gives way sooner than a name. */
static size_t spare_width(const struct table_column *column)
{
    if (column->kind == COLUMN_NUMBER || column->width <= NARROWEST_TEXT)
        return 0;
    return column->kind == COLUMN_LIST ? 3 * column->width : column->width;
}

static void fit_to_terminal(struct table *table)
{
    for (;;) {
        size_t total = 0;
        struct table_column *widest = NULL;
        VECTOR_EACH (column, &table->columns) {
            if (!column->filled)
                continue;
            total += (total ? GAP : 0) + column->width;
            if (spare_width(column) && (!widest || spare_width(column) >= spare_width(widest)))
                widest = column;
        }
        if (total <= table->printer->columns || !widest)
            return;
        widest->width = MIN(widest->width - 1, table->printer->columns);
    }
}

/* `owed` is the padding that is due if anything more comes on this line. */
static void print_cell(struct printer *printer, const struct table_column *column, const char *text,
                       enum style style, size_t *owed)
{
    if (!column->filled && !*text)
        return;
    size_t width = text_width(text);
    size_t padding = column->width - MIN(width, column->width);
    if (column->kind == COLUMN_NUMBER) {
        *owed += padding;
        padding = 0;
    }
    if (*text) {
        text_append_repeated(&printer->text, ' ', *owed);
        *owed = 0;
        if (style != STYLE_PLAIN)
            printer_style(printer, style);
        if (width > column->width && column->kind != COLUMN_NUMBER && printer->is_terminal)
            (column->kind == COLUMN_LIST ? text_append_clipped : text_append_fitted)(
                &printer->text, text, MAX(column->width, NARROWEST_TEXT));
        else
            buffer_text(&printer->text, text);
        if (style != STYLE_PLAIN)
            printer_style(printer, STYLE_PLAIN);
    }
    *owed += padding + GAP;
}

static void lay_out(struct table *table)
{
    table->laid_out = true;
    if (table->printer->is_terminal)
        fit_to_terminal(table);
    size_t owed = 0;
    VECTOR_EACH (column, &table->columns) {
        if (!table->printer->is_terminal)
            column->width = MIN(column->width, WIDEST_PADDING);
        if (column->filled && !table->no_titles)
            print_cell(table->printer, column, column->title, STYLE_HEADING, &owed);
    }
    printer_end_line(table->printer);
}

static void print_own_line(struct printer *printer, const char *text, enum style style)
{
    if (!*text) {
        printer_blank_line(printer);
        return;
    }
    if (style != STYLE_PLAIN)
        printer_style(printer, style);
    text_append_fitted(&printer->text, text, printer->columns);
    if (style != STYLE_PLAIN)
        printer_style(printer, STYLE_PLAIN);
    printer_end_line(printer);
}

static void print_entries(struct table *table)
{
    if (!table->laid_out)
        lay_out(table);
    size_t index = 0;
    size_t owed = 0;
    VECTOR_EACH (entry, &table->entries) {
        const char *text = (const char *)table->texts.data + entry->text;
        if (entry->is_note) {
            print_own_line(table->printer, text, entry->style);
            continue;
        }
        print_cell(table->printer, &table->columns.items[index], text, entry->style, &owed);
        if (++index == table->columns.count) {
            printer_end_line(table->printer);
            index = owed = 0;
        }
    }
    table->entries.count = 0;
    table->texts.size = 0;
}

static const char *add_entry(struct table *table, const char *text, enum style style, bool is_note)
{
    size_t start = table->texts.size;
    text_append_safe(&table->texts, text ? text : "");
    buffer_byte(&table->texts, 0);
    VECTOR_PUSH(&table->entries, (struct table_entry){start, style, is_note});
    return (const char *)table->texts.data + start;
}

/* Most cells of a long table in a file: there is nothing to hold back, escape, cut or colour. */
static bool print_plain_cell(struct table *table, const char *text)
{
    if (table->printer->is_terminal)
        return false;
    const struct table_column *column = &table->columns.items[table->next_column];
    size_t width = text ? text_plain_length(text) : 0;
    if (text && text[width])
        return false;
    size_t padding = column->width - MIN(width, column->width);
    if (width) {
        size_t before = table->owed + (column->kind == COLUMN_NUMBER ? padding : 0);
        uint8_t *to = buffer_reserve(&table->printer->text, before + width);
        table->printer->text.size += before + width;
        memset(to, ' ', before);
        memory_copy_short(to + before, (const uint8_t *)text, width);
        table->owed = (column->kind == COLUMN_NUMBER ? 0 : padding) + GAP;
    } else if (column->filled) {
        table->owed += padding + GAP;
    }
    return true;
}

static void print_next_cell(struct table *table, const char *text, enum style style)
{
    if (!print_plain_cell(table, text)) {
        print_cell(table->printer, &table->columns.items[table->next_column],
                   add_entry(table, text, style, false), style, &table->owed);
        table->entries.count = table->texts.size = 0;
    }
    if (++table->next_column < table->columns.count)
        return;
    printer_end_line(table->printer);
    table->next_column = table->owed = 0;
}

void table_styled_cell(struct table *table, const char *text, enum style style)
{
    SCOPED_BUFFER shortened = {0};
    if (table->columns.items[table->next_column].kind >= COLUMN_NAME && text && strchr(text, '<')) {
        buffer_text(&shortened, text);
        printer_shorten_names(table->printer, &shortened, 0);
        text = buffer_string(&shortened);
    }
    if (table->laid_out && !table->next_column && table->entries.count)
        print_entries(table);
    if (table->laid_out) {
        print_next_cell(table, text, style);
        return;
    }
    struct table_column *column = &table->columns.items[table->next_column];
    const char *safe = add_entry(table, text, style, false);
    if (*safe) {
        size_t width = text_width(safe);
        column->width = MAX(column->width, width);
        column->filled = true;
    }
    table->next_column = (table->next_column + 1) % table->columns.count;
    if (!table->next_column && table->entries.count >= ENTRIES_HELD)
        print_entries(table);
}

void table_cell(struct table *table, const char *text)
{
    table_styled_cell(table, text, table->columns.items[table->next_column].style);
}

void table_note(struct table *table, const char *text, enum style style)
{
    add_entry(table, text, style, true);
}

void table_notes(struct table *table, const char *lines, enum style style)
{
    SCOPED_FREE char *copy = text_copy(lines);
    for (char *rest = *copy ? copy : NULL; rest;)
        table_note(table, strsep(&rest, "\n"), style);
}

void table_finish(struct table *table)
{
    const struct table_entry *last = table->entries.count ? VECTOR_LAST(&table->entries) : NULL;
    if (last && last->is_note && !table->texts.data[last->text])
        table->entries.count--;
    print_entries(table);
    VECTOR_FREE(&table->columns);
    VECTOR_FREE(&table->entries);
    buffer_free(&table->texts);
}
