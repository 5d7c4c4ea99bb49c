/* probe -L. */
#include "base/demangle.h"
#include "explore/explorer.h"
#include "fetch/site.h"
#include "resolve/source_text.h"

#include <inttypes.h>

/* Lines of a file, or lines into a function. */
struct range {
    uint32_t first, last;
};

struct line {
    struct resolved_point point; /* without its sites */
    uint32_t function_line;      /* 0 if the lines are a file's */
    size_t site_count;
    const struct host *host;
};

struct listing {
    bool is_function;
    struct range range;
    VECTOR(struct line) lines;
};

/* Takes :FIRST, :FIRST-LAST or :FIRST+COUNT off the end of a word. */
static struct sonde_error *take_range(char *word, struct range *out)
{
    *out = (struct range){0, INT32_MAX};
    char *colon = strrchr(word, ':');
    if (colon && strcmp(colon, ":*") == 0)
        *colon = 0;
    if (!colon || !*colon || colon[1] < '0' || colon[1] > '9')
        return NULL;
    char *end;
    uint64_t first = strtoull(colon + 1, &end, 10);
    uint64_t last = INT32_MAX;
    char sign = *end;
    if ((sign == '-' || sign == '+') && end[1] >= '0' && end[1] <= '9')
        last = strtoull(end + 1, &end, 10) + (sign == '+' ? first - 1 : 0);
    if (*end || first > last || last > INT32_MAX)
        return error_new("'%s' is no range of lines: write FIRST, FIRST-LAST or FIRST+COUNT",
                         colon + 1);
    *colon = 0;
    *out = (struct range){(uint32_t)first, (uint32_t)last};
    return NULL;
}

static void add_line(void *data, const struct resolved_point *point, const struct fetch_site *sites,
                     size_t site_count)
{
    struct explorer *explorer = data;
    struct listing *listing = explorer->data;
    uint32_t function_line = listing->is_function && sites->scope ? sites->scope->frame->line : 0;
    struct line line = {*point, function_line, site_count, explorer->host};
    line.point.sites = NULL;
    VECTOR_PUSH(&listing->lines, line);
}

static bool is_in_range(const struct listing *listing, const struct line *line, uint32_t number)
{
    return number - line->function_line >= listing->range.first &&
           number - line->function_line <= listing->range.last;
}

static void print_json(struct explorer *explorer, const struct line *line, const char *text)
{
    struct buffer *out = &explorer->printer.text;
    explorer->host = line->host;
    json_open_line(out, "line");
    explorer_json_place(explorer, &line->point);
    if (line->function_line)
        json_unsigned(out, "offset", line->point.line - line->function_line);
    json_unsigned(out, "sites", line->site_count);
    if (text)
        json_string(out, "text", text);
    json_close_line(out);
    printer_end_line(&explorer->printer);
}

static void append_source(struct buffer *out, const char *text)
{
    enum {
        TAB_STOP = 8
    };
    SCOPED_BUFFER spaced = {0};
    for (; *text; text++) {
        bool is_tab = *text == '\t';
        text_append_repeated(&spaced, is_tab ? ' ' : *text,
                             is_tab ? TAB_STOP - spaced.size % TAB_STOP : 1);
    }
    text_append_safe(out, buffer_string(&spaced));
}

/* Only a line that can be probed has numbers: into the function if there is one, and in the file.
 */
static void print_text(struct explorer *explorer, const struct line *line, uint32_t number,
                       const char *text)
{
    struct printer *printer = &explorer->printer;
    bool has_code = number == line->point.line || number == line->function_line;
    printer_style(printer, has_code ? STYLE_ACCENT : STYLE_FAINT);
    if (line->function_line)
        buffer_format(&printer->text, has_code ? "%5" PRIu32 " " : "      ",
                      number - line->function_line);
    bool is_approximate = number == line->point.line && line->point.is_approximate;
    buffer_format(&printer->text, has_code ? "%6" PRIu32 "%c " : "        ", number,
                  is_approximate ? '~' : ' ');
    printer_style(printer, has_code ? STYLE_PLAIN : STYLE_FAINT);
    SCOPED_BUFFER site = {0};
    explorer->host = line->host;
    if (!text)
        explorer_name_site(explorer, line->point.address, &site);
    append_source(&printer->text, text ? text : buffer_string(&site));
    printer_style(printer, STYLE_PLAIN);
    printer_end_line(printer);
}

static void print_heading(struct explorer *explorer, const struct line *line, bool has_source)
{
    SCOPED_BUFFER name = {0};
    if (line->function_line)
        printer_line(&explorer->printer, STYLE_HEADING, "%s@%s",
                     demangle(line->point.symbol, &name), line->point.file);
    else
        printer_line(&explorer->printer, STYLE_HEADING, "%s", line->point.file);
    if (!has_source)
        printer_line(&explorer->printer, STYLE_FAINT,
                     "The source is not here (-s names its folder), so this shows where each "
                     "line's code is.");
}

/* `lines` are of one function or one file. Gives how many are in the range. */
static size_t print_part(struct explorer *explorer, const struct line *lines, size_t count)
{
    const struct listing *listing = explorer->data;
    SCOPED_SOURCE_TEXT source = {0};
    bool has_source = source_text_read(&source, lines->point.file, explorer->options.source_path);
    bool shows_rest = has_source && !explorer->options.json;
    if (!explorer->options.json)
        print_heading(explorer, lines, has_source);
    size_t shown = 0;
    uint32_t number = MAX(lines->function_line, 1);
    for (const struct line *line = lines; line < lines + count; number = line++->point.line + 1) {
        for (; shows_rest && number < line->point.line && source_text_line(&source, number);
             number++)
            if (is_in_range(listing, line, number))
                print_text(explorer, line, number, source_text_line(&source, number));
        if (!is_in_range(listing, line, line->point.line))
            continue;
        const char *text = source_text_line(&source, line->point.line);
        shown++;
        if (explorer->options.json)
            print_json(explorer, line, text);
        else
            print_text(explorer, line, line->point.line, text);
    }
    for (; shows_rest && !lines->function_line && source_text_line(&source, number); number++)
        if (is_in_range(listing, lines, number))
            print_text(explorer, lines, number, source_text_line(&source, number));
    return shown;
}

static struct sonde_error *list_lines(struct explorer *explorer, const char *word)
{
    struct listing *listing = explorer->data;
    SCOPED_FREE char *place = text_copy(word);
    TRY(take_range(place, &listing->range));
    SCOPED_FREE char *definition = text_format("%s:*", place);
    TRY(probe_list_add(&explorer->probes, definition, NULL));
    const struct probe *probe = *VECTOR_LAST(&explorer->probes.probes);
    if (probe->place.kind != PLACE_EVERY_LINE)
        return error_new("-L takes a function or a source file, not '%s'", word);
    listing->is_function = probe->place.function.text;
    listing->lines.count = 0;
    TRY(explorer_resolve(explorer, probe, NULL, add_line));

    size_t shown = 0;
    const struct line *lines = listing->lines.items;
    for (size_t start = 0, end = 0; start < listing->lines.count; start = end) {
        while (end < listing->lines.count && lines[end].point.file == lines[start].point.file &&
               lines[end].function_line == lines[start].function_line)
            end++;
        shown += print_part(explorer, lines + start, end - start);
    }
    return shown ? NULL : error_new("no line of %s has code", word);
}

struct sonde_error *explore_lines(struct explorer *explorer)
{
    struct listing listing = {0};
    struct sonde_error *error = NULL;
    explorer->data = &listing;
    if (!explorer->options.words[0])
        error = error_new("-L needs a function or a source file");
    for (const char *const *word = explorer->options.words; *word && !error; word++)
        error = list_lines(explorer, *word);
    VECTOR_FREE(&listing.lines);
    explorer->data = NULL;
    return error;
}
