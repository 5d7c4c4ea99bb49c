/* From a listing's instructions to its source lines. */
#include "base/demangle.h"
#include "base/units.h"
#include "output/annotate/annotation.h"
#include "output/source_files.h"
#include "stream/names.h"

#define MOST_SOURCE_BYTES (64U << 20)
#define LONGEST_LINE 500
#define TAB_WIDTH 8
/* Lines of a function that are further apart than this are shown without those between. */
#define WIDEST_GAP 200

struct source_text {
    enum source_reading reading;
    time_t modified;
    bool is_elsewhere; /* found under --source-dir, so its date says nothing */
    struct buffer bytes;
    VECTOR(size_t) line_starts;
};

/* Tries the folder with ever less of the recorded path after it, and then that path itself. */
static void find_text(const struct annotator *annotator, const char *file, struct source_text *text)
{
    const char *folder = annotator->options.source_folder;
    for (const char *rest = file; folder && rest; rest = strchr(rest + 1, '/')) {
        SCOPED_FREE char *path = text_format("%s/%s", folder, rest);
        text->reading = source_file_read(path, MOST_SOURCE_BYTES, &text->bytes, &text->modified);
        if ((text->is_elsewhere = text->reading != SOURCE_MISSING))
            return;
    }
    text->reading = source_file_read(file, MOST_SOURCE_BYTES, &text->bytes, &text->modified);
}

static const struct source_text *text_of(struct annotator *annotator, const char *file)
{
    uint64_t key = hash_bytes(file, strlen(file));
    struct source_text *text = map_get_pointer(&annotator->texts, key);
    if (text)
        return text;
    text = NEW(struct source_text);
    map_put_pointer(&annotator->texts, key, text);
    find_text(annotator, file, text);
    const char *bytes = buffer_string(&text->bytes), *end = bytes + text->bytes.size;
    const char *at = bytes + (strncmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    while (text->reading == SOURCE_READ && at && at < end) {
        VECTOR_PUSH(&text->line_starts, (size_t)(at - bytes));
        at = memchr(at, '\n', (size_t)(end - at));
        at = at ? at + 1 : NULL;
    }
    return text;
}

const char *annotator_line_text(struct annotator *annotator, const char *file, uint32_t line)
{
    const struct source_text *text = file && line ? text_of(annotator, file) : NULL;
    if (!text || line > text->line_starts.count)
        return NULL;
    SCOPED_BUFFER out = {0};
    const char *at = (const char *)text->bytes.data + text->line_starts.items[line - 1];
    for (; *at && *at != '\n' && !(at[0] == '\r' && at[1] == '\n'); at++) {
        if (out.size >= LONGEST_LINE && (*at & 0xc0) != 0x80) {
            buffer_text(&out, ELLIPSIS);
            break;
        }
        if (*at == '\t')
            text_append_repeated(&out, ' ', TAB_WIDTH - out.size % TAB_WIDTH);
        else
            buffer_byte(&out, (uint8_t)*at);
    }
    return pool_text(&annotator->lister.pool, buffer_string(&out), out.size);
}

void annotator_free_texts(struct annotator *annotator)
{
    MAP_EACH (entry, &annotator->texts) {
        struct source_text *text = map_value_pointer(entry->value);
        buffer_free(&text->bytes);
        VECTOR_FREE(&text->line_starts);
        free(text);
    }
    map_free(&annotator->texts);
}

static int in_source_order(const void *first, const void *second)
{
    const struct listed_line *a = first, *b = second;
    int order = a->file && b->file ? strcmp(a->file, b->file) : COMPARE(!a->file, !b->file);
    return order ? order : COMPARE(a->line, b->line);
}

static int most_samples_first(const void *first, const void *second)
{
    const struct listed_line *a = first, *b = second;
    int order = COMPARE(b->weight.period, a->weight.period);
    return order ? order : in_source_order(a, b);
}

static struct listed_line line_at(const struct frame *frame, struct sample_weight weight)
{
    return (struct listed_line){frame->line ? frame->file : NULL, frame->file ? frame->line : 0,
                                .inlined = frame->flags & FRAME_INLINED ? frame->symbol : NULL,
                                .weight = weight};
}

static void merge_equal_lines(line_list *lines)
{
    VECTOR_SORT(lines, in_source_order);
    size_t kept = 0;
    VECTOR_EACH (line, lines) {
        if (kept && in_source_order(&lines->items[kept - 1], line) == 0)
            sample_weight_add(&lines->items[kept - 1].weight, line->weight);
        else
            lines->items[kept++] = *line;
    }
    lines->count = kept;
}

/* gcc puts a function's first instruction on its opening brace, which may be below its name. */
static void add_declaration(struct annotator *annotator, line_list *lines)
{
    if (!lines->count || lines->items[0].line < 2)
        return;
    const struct listed_line first = lines->items[0];
    const char *text = annotator_line_text(annotator, first.file, first.line);
    if (text && text[strspn(text, " ")] == '{')
        VECTOR_PUSH(lines, (struct listed_line){first.file, .line = first.line - 1});
    VECTOR_SORT(lines, in_source_order);
}

/* Adds the lines without code that lie between those that have some. */
static void fill_gaps(struct annotator *annotator, line_list *lines)
{
    for (size_t i = 1, count = lines->count; i < count; i++) {
        const struct listed_line before = lines->items[i - 1], after = lines->items[i];
        if (!after.file || strcmp(before.file, after.file) != 0 ||
            after.line - before.line > WIDEST_GAP)
            continue;
        for (uint32_t line = before.line + 1; line < after.line; line++)
            if (line <= text_of(annotator, after.file)->line_starts.count ||
                code_samples_line(&annotator->samples, after.file, line))
                VECTOR_PUSH(lines, (struct listed_line){after.file, .line = line});
    }
    VECTOR_SORT(lines, in_source_order);
}

static void gather_lines(struct annotator *annotator, struct annotation *annotation)
{
    const struct catalog *catalog = annotator->catalog;
    const struct listing *listing = annotation->listing;
    VECTOR_EACH (instruction, &listing->instructions) {
        struct frame_chain chain = instruction->chain;
        const struct frame *outer = catalog_frame(catalog, chain.frames[0]);
        /* Without the binary, the line at which code was inlined is not known. */
        bool is_foreign = listing->problem && listing->point && (outer->flags & FRAME_INLINED);
        struct listed_line own =
            line_at(is_foreign ? catalog_frame(catalog, 0) : outer, instruction->weight);
        own.inlined = NULL;
        if (own.file || own.weight.count)
            VECTOR_PUSH(&annotation->lines, own);
        if ((chain.count > 1 || is_foreign) && instruction->weight.count)
            VECTOR_PUSH(&annotation->inlined_lines,
                        line_at(catalog_frame(catalog, chain.frames[chain.count - 1]),
                                instruction->weight));
    }
    /* A probed line may have no instruction of its own. */
    VECTOR_EACH (spot, &listing->spots) {
        const struct point *point = catalog_point(catalog, spot->point);
        if (!spot->weight.count)
            VECTOR_PUSH(&annotation->lines, (struct listed_line){point->file, .line = point->line});
    }
    merge_equal_lines(&annotation->lines);
    merge_equal_lines(&annotation->inlined_lines);
    add_declaration(annotator, &annotation->lines);
    fill_gaps(annotator, &annotation->lines);
    VECTOR_SORT(&annotation->inlined_lines, most_samples_first);
}

static void note_file(struct annotator *annotator, struct annotation *annotation, const char *file)
{
    static const char *const problems[] = {
        [SOURCE_NOT_CODE] = "Its name is not that of a source file, so it was not read.",
        [SOURCE_MISSING] = "The file is not there; --source-dir DIR says where it is now.",
        [SOURCE_TOO_LARGE] = "The file is too large to be source.",
        [SOURCE_UNREADABLE] = "The file could not be read.",
    };
    const struct source_text *text = text_of(annotator, file);
    const char *problem = problems[text->reading];
    if (!problem && text->is_elsewhere)
        problem = "Its text is from --source-dir, and is taken on trust to be what was compiled.";
    else if (!problem)
        problem = doubt_about_text(
            text->modified, lister_binary(&annotator->lister, annotation->listing->object)->built,
            date_of_run(annotator->lister.stream));
    if (problem)
        notes_add(&annotation->notes,
                  (struct note){NOTE_PARTIAL,
                                .is_serious = text->reading == SOURCE_READ && !text->is_elsewhere},
                  "%s: %s", file, problem);
}

/* Gives the lines their texts and counts, and drops those that have nothing to show. */
static void complete_lines(struct annotator *annotator, struct annotation *annotation,
                           line_list *lines, struct map *noted)
{
    size_t kept = 0;
    VECTOR_EACH (line, lines) {
        line->text = annotator_line_text(annotator, line->file, line->line);
        line->counted = code_samples_line(&annotator->samples, line->file, line->line);
        if (!line->text && !line->counted && !line->weight.count)
            continue;
        lines->items[kept++] = *line;
        uint64_t key = line->file ? hash_bytes(line->file, strlen(line->file)) : 0;
        if (line->file && !map_get(noted, key))
            note_file(annotator, annotation, line->file);
        map_put(noted, key, true);
    }
    lines->count = kept;
}

struct annotation annotation_of(struct annotator *annotator, const struct listing *listing)
{
    const struct note partial = {.kind = NOTE_PARTIAL};
    SCOPED_BUFFER scratch = {0};
    const char *name = listing->symbol
                           ? demangle(listing->symbol, &scratch)
                           : point_symbol_name(annotator->catalog, listing->point, &scratch);
    struct annotation annotation = {listing, .name = text_copy(name)};
    if (listing->problem)
        notes_add(&annotation.notes, (struct note){NOTE_PARTIAL, .is_serious = true}, "%s",
                  listing->problem);
    if (listing->unplaced.count)
        notes_add(&annotation.notes, partial,
                  "%s of its samples could not be put on an instruction.",
                  units_count(listing->unplaced.count).text);
    if (annotator->options.no_source)
        return annotation;
    gather_lines(annotator, &annotation);
    if (!annotation.inlined_lines.count &&
        (!annotation.lines.count || !annotation.lines.items[0].file)) {
        annotation.lines.count = 0;
        notes_add(&annotation.notes, partial,
                  "It has no source lines: those need debug information, as from -g.");
    }
    SCOPED(map_free) struct map noted = {0};
    complete_lines(annotator, &annotation, &annotation.lines, &noted);
    complete_lines(annotator, &annotation, &annotation.inlined_lines, &noted);
    return annotation;
}

void annotation_free(struct annotation *annotation)
{
    free(annotation->name);
    VECTOR_FREE(&annotation->lines);
    VECTOR_FREE(&annotation->inlined_lines);
    notes_free(&annotation->notes);
}
