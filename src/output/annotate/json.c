#include "base/json.h"
#include "base/demangle.h"
#include "output/annotate/annotation.h"
#include "output/notes.h"

static void weight_as_json(struct buffer *out, struct sample_weight weight,
                           struct sample_weight whole)
{
    json_unsigned(out, "count", weight.count);
    json_unsigned(out, "period", weight.period);
    json_real(out, "percent",
              whole.period ? 100 * (double)weight.period / (double)whole.period : 0);
}

static void symbol_as_json(struct buffer *out, const char *key, const char *symbol)
{
    SCOPED_BUFFER scratch = {0};
    if (symbol)
        json_string(out, key, demangle(symbol, &scratch));
}

static void print_line(struct printer *printer, const struct annotation *annotation,
                       const char *type, const struct listed_line *line)
{
    struct buffer *out = &printer->text;
    json_open_line(out, type);
    json_string(out, "symbol", annotation->name);
    symbol_as_json(out, "inlined", line->inlined);
    if (line->file) {
        json_string(out, "file", line->file);
        json_unsigned(out, "line", line->line);
    }
    if (line->text)
        json_string(out, "text", line->text);
    weight_as_json(out, line->weight, annotation->listing->weight);
    if (line->counted && (line->counted->times || !line->counted->unarmed))
        json_unsigned(out, "times", line->counted->times);
    if (line->counted && (line->counted->is_approximate || line->counted->unarmed))
        json_bool(out, "approximate", true);
    if (line->counted && line->counted->unarmed)
        json_string(out, "skipped", line->counted->unarmed);
    json_close_line(out);
    printer_end_line(printer);
}

static void print_instruction(struct annotator *annotator, const struct annotation *annotation,
                              const struct listed_instruction *instruction)
{
    struct buffer *out = &annotator->printer.text;
    struct frame_chain chain = instruction->chain;
    const struct frame *inner = catalog_frame(annotator->catalog, chain.frames[chain.count - 1]);
    json_open_line(out, "instruction");
    json_string(out, "symbol", annotation->name);
    json_hex(out, "address", instruction->address);
    if (instruction->text)
        json_string(out, "text", instruction->text);
    weight_as_json(out, instruction->weight, annotation->listing->weight);
    if (inner->file && inner->line) {
        json_string(out, "file", inner->file);
        json_unsigned(out, "line", inner->line);
    }
    symbol_as_json(out, "inlined", inner->flags & FRAME_INLINED ? inner->symbol : NULL);
    symbol_as_json(out, "host", instruction->host);
    json_close_line(out);
    printer_end_line(&annotator->printer);
}

void print_annotation_as_json(struct annotator *annotator, const struct annotation *annotation)
{
    const struct listing *listing = annotation->listing;
    struct buffer *out = &annotator->printer.text;
    json_open_line(out, "function");
    json_string(out, "symbol", annotation->name);
    json_string(out, "object", catalog_object(annotator->catalog, listing->object)->path);
    if (listing->type)
        json_string(out, "event", catalog_type(annotator->catalog, listing->type)->name);
    weight_as_json(out, listing->weight,
                   listing->type ? annotator->samples.of_types.items[listing->type]
                                 : listing->weight);
    notes_as_json(out, &annotation->notes);
    json_close_line(out);
    VECTOR_EACH (line, &annotation->lines)
        print_line(&annotator->printer, annotation, "line", line);
    VECTOR_EACH (line, &annotation->inlined_lines)
        print_line(&annotator->printer, annotation, "inlined_line", line);
    if (annotator->options.no_instructions)
        return;
    VECTOR_EACH (instruction, &listing->instructions)
        print_instruction(annotator, annotation, instruction);
}
