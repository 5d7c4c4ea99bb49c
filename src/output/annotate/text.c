#include "base/demangle.h"
#include "base/units.h"
#include "output/annotate/annotation.h"
#include "output/notes.h"
#include "output/table.h"
#include "stream/names.h"

#include <inttypes.h>

/* On a terminal, a longer table shows only the rows near those with a notable share. */
#define LONGEST_WHOLE_TABLE 60
#define NEARBY_ROWS 3
#define NOTABLE_SHARE 0.01
#define HOT_SHARE 0.05
#define TERMINAL_INLINED_LINES 10

static bool has_share(struct sample_weight weight, const struct listing *listing, double share)
{
    return weight.count && (double)weight.period >= share * (double)listing->weight.period;
}

static bool folds(const struct annotator *annotator, const struct listing *listing, size_t rows,
                  size_t most)
{
    return annotator->printer.is_terminal && !annotator->options.all && listing->type &&
           rows > most;
}

/* Which rows of a table are shown, and what has been passed over since the last that was. */
struct folding {
    bool *is_shown; /* NULL if all are */
    size_t rows, hidden;
    struct sample_weight hidden_weight;
};

static struct folding folding_for(const struct annotator *annotator, const struct listing *listing,
                                  size_t rows)
{
    return (struct folding){
        folds(annotator, listing, rows, LONGEST_WHOLE_TABLE) ? NEW_ARRAY(bool, rows) : NULL,
        .rows = rows};
}

static void show_near(struct folding *folding, size_t row)
{
    for (size_t i = row - MIN(row, NEARBY_ROWS);
         folding->is_shown && i <= row + NEARBY_ROWS && i < folding->rows; i++)
        folding->is_shown[i] = true;
}

static void add_weight(struct table *table, struct sample_weight weight,
                       const struct listing *listing)
{
    enum style style = has_share(weight, listing, HOT_SHARE) ? STYLE_BAD : STYLE_PLAIN;
    table_styled_cell(table,
                      weight.count ? units_share(weight.period, listing->weight.period).text : NULL,
                      style);
    table_cell(table, weight.count ? units_count(weight.count).text : NULL);
}

/* A row that has only a weight, and a text in its last column. */
static void add_remark(struct table *table, struct sample_weight weight,
                       const struct listing *listing, const char *text, enum style style)
{
    add_weight(table, weight, listing);
    for (size_t column = 3; column < table->columns.count; column++)
        table_cell(table, NULL);
    table_styled_cell(table, text, style);
}

static void end_fold(struct folding *folding, struct table *table, const struct listing *listing)
{
    SCOPED_FREE char *text =
        text_format(ELLIPSIS " %s more; --all shows them", units_count(folding->hidden).text);
    if (folding->hidden)
        add_remark(table, folding->hidden_weight, listing, text, STYLE_FAINT);
    folding->hidden = 0;
    folding->hidden_weight = (struct sample_weight){0};
}

static bool hides(struct folding *folding, size_t row, struct sample_weight weight)
{
    if (!folding->is_shown || folding->is_shown[row])
        return false;
    folding->hidden++;
    sample_weight_add(&folding->hidden_weight, weight);
    return true;
}

static void begin_table(struct table *table)
{
    printer_blank_line(table->printer);
    table_column(table, "Share", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(table, "Samples", COLUMN_NUMBER, STYLE_PLAIN);
}

static void add_times(struct table *table, const struct line_count *counted)
{
    if (counted && counted->unarmed && !counted->times)
        table_cell(table, "not armed");
    else
        table_cell(table, counted ? units_mark(units_count(counted->times),
                                               counted->is_approximate || counted->unarmed)
                                        .text
                                  : NULL);
}

static void print_lines(struct annotator *annotator, const struct annotation *annotation)
{
    const struct listing *listing = annotation->listing;
    const line_list *lines = &annotation->lines;
    struct folding folding = folding_for(annotator, listing, lines->count);
    for (size_t i = 0; i < lines->count; i++)
        if (has_share(lines->items[i].weight, listing, NOTABLE_SHARE))
            show_near(&folding, i);
    struct table table = {.printer = &annotator->printer};
    begin_table(&table);
    table_column(&table, "Times", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Line", COLUMN_NUMBER, STYLE_FAINT);
    table_column(&table, "Source", COLUMN_LIST, STYLE_PLAIN);
    const char *file = "";
    for (size_t i = 0; i < lines->count; i++) {
        const struct listed_line *line = &lines->items[i];
        if (hides(&folding, i, line->weight))
            continue;
        end_fold(&folding, &table, listing);
        if (line->file && strcmp(line->file, file) != 0)
            add_remark(&table, (struct sample_weight){0}, listing, file = line->file, STYLE_ACCENT);
        SCOPED_FREE char *number = text_format("%" PRIu32, line->line);
        add_weight(&table, line->weight, listing);
        add_times(&table, line->counted);
        table_cell(&table, line->file ? number : NULL);
        table_cell(&table, line->file ? line->text : "[no line is known]");
    }
    end_fold(&folding, &table, listing);
    table_finish(&table);
    free(folding.is_shown);
}

static const char *without_indent(const char *text)
{
    return text ? text + strspn(text, " ") : NULL;
}

static void print_inlined_lines(struct annotator *annotator, const struct annotation *annotation)
{
    const struct listing *listing = annotation->listing;
    const line_list *lines = &annotation->inlined_lines;
    size_t shown = folds(annotator, listing, lines->count, TERMINAL_INLINED_LINES)
                       ? TERMINAL_INLINED_LINES
                       : lines->count;
    struct table table = {.printer = &annotator->printer};
    begin_table(&table);
    table_column(&table, "Times", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Of that, inlined", COLUMN_NAME, STYLE_ACCENT);
    table_column(&table, "Line", COLUMN_TEXT, STYLE_FAINT);
    table_column(&table, "Source", COLUMN_LIST, STYLE_PLAIN);
    SCOPED_BUFFER scratch = {0};
    struct folding rest = {.hidden = lines->count - shown};
    for (size_t i = 0; i < lines->count; i++) {
        const struct listed_line *line = &lines->items[i];
        if (i >= shown) {
            sample_weight_add(&rest.hidden_weight, line->weight);
            continue;
        }
        SCOPED_FREE char *place =
            line->file ? text_format("%s:%" PRIu32, path_file_name(line->file), line->line) : NULL;
        add_weight(&table, line->weight, listing);
        add_times(&table, line->counted);
        table_cell(&table, line->inlined ? demangle(line->inlined, &scratch) : NULL);
        table_cell(&table, place);
        table_cell(&table, without_indent(line->text));
    }
    end_fold(&rest, &table, listing);
    table_finish(&table);
}

/* As in "parser.c:12  return *at++;  [next]". Nothing if the line is not known. */
static void describe_line(struct annotator *annotator, struct buffer *out,
                          const struct listed_instruction *instruction)
{
    struct frame_chain chain = instruction->chain;
    const struct frame *inner = catalog_frame(annotator->catalog, chain.frames[chain.count - 1]);
    if (!inner->file || !inner->line || annotator->options.no_source)
        return;
    buffer_format(out, "%s:%" PRIu32, path_file_name(inner->file), inner->line);
    const char *text = without_indent(annotator_line_text(annotator, inner->file, inner->line));
    buffer_format(out, "%s%s", text ? "  " : "", text ? text : "");
    SCOPED_BUFFER scratch = {0};
    size_t start = out->size;
    if (inner->symbol && (inner->flags & FRAME_INLINED) && (chain.count > 1 || !instruction->host))
        buffer_format(out, "  [%s]", demangle(inner->symbol, &scratch));
    printer_shorten_names(&annotator->printer, out, start);
}

static void add_gap(struct annotator *annotator, struct table *table, const struct listing *listing,
                    const struct listed_instruction *instruction)
{
    SCOPED_BUFFER text = {0};
    SCOPED_BUFFER scratch = {0};
    if (instruction->host)
        buffer_format(&text, "[inlined in %s]", demangle(instruction->host, &scratch));
    else
        buffer_text(&text, "[another part of it]");
    printer_shorten_names(&annotator->printer, &text, 0);
    if (instruction->host || instruction > listing->instructions.items)
        add_remark(table, (struct sample_weight){0}, listing, buffer_string(&text), STYLE_HEADING);
}

static void print_instructions(struct annotator *annotator, const struct listing *listing)
{
    struct folding folding = folding_for(annotator, listing, listing->instructions.count);
    for (size_t i = 0; i < listing->instructions.count; i++)
        if (has_share(listing->instructions.items[i].weight, listing, NOTABLE_SHARE))
            show_near(&folding, i);
    struct table table = {.printer = &annotator->printer};
    begin_table(&table);
    table_column(&table, "Address", COLUMN_NUMBER, STYLE_FAINT);
    table_column(&table, "Instruction", COLUMN_LIST, STYLE_PLAIN);
    SCOPED_BUFFER line = {0};
    SCOPED_BUFFER text = {0};
    bool follows_gap = false;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        const struct listed_instruction *instruction = &listing->instructions.items[i];
        follows_gap |= instruction->follows_gap;
        if (hides(&folding, i, instruction->weight))
            continue;
        if (folding.hidden || follows_gap)
            line.size = 0;
        end_fold(&folding, &table, listing);
        if (follows_gap)
            add_gap(annotator, &table, listing, instruction);
        follows_gap = false;
        text.size = 0;
        describe_line(annotator, &text, instruction);
        if (text.size && strcmp(buffer_string(&text), buffer_string(&line)) != 0)
            add_remark(&table, (struct sample_weight){0}, listing, buffer_string(&text),
                       STYLE_ACCENT);
        line.size = 0;
        buffer_append(&line, text.data, text.size);

        SCOPED_FREE char *address = text_format("%" PRIx64, instruction->address);
        text.size = 0;
        buffer_format(&text, "  %s", instruction->text ? instruction->text : "?");
        printer_shorten_names(&annotator->printer, &text, 0);
        add_weight(&table, instruction->weight, listing);
        table_cell(&table, address);
        table_cell(&table, buffer_string(&text));
    }
    end_fold(&folding, &table, listing);
    table_finish(&table);
    free(folding.is_shown);
}

static void print_heading(struct annotator *annotator, const struct annotation *annotation)
{
    const struct listing *listing = annotation->listing;
    const char *path = catalog_object(annotator->catalog, listing->object)->path;
    SCOPED_BUFFER text = {0};
    buffer_text(&text, annotation->name);
    printer_shorten_names(&annotator->printer, &text, 0);
    buffer_format(&text, "%s in %s: ", listing->point ? "" : ", inlined",
                  path ? path_file_name(path) : "[unknown]");
    if (listing->type)
        buffer_format(&text, "%s sample%s, %s of %s", units_count(listing->weight.count).text,
                      plural(listing->weight.count),
                      units_share(listing->weight.period,
                                  annotator->samples.of_types.items[listing->type].period)
                          .text,
                      catalog_type(annotator->catalog, listing->type)->name);
    else
        buffer_text(&text, "no samples");
    printer_line(&annotator->printer, STYLE_HEADING, "%s", buffer_string(&text));
}

void print_annotation(struct annotator *annotator, const struct annotation *annotation)
{
    print_heading(annotator, annotation);
    VECTOR_EACH (note, &annotation->notes.all)
        print_note(&annotator->printer, note);
    if (annotation->lines.count)
        print_lines(annotator, annotation);
    if (annotation->inlined_lines.count)
        print_inlined_lines(annotator, annotation);
    if (annotation->listing->instructions.count && !annotator->options.no_instructions)
        print_instructions(annotator, annotation->listing);
}
