/* A tracepoint's format file, whose own bytes then stand for a record's. */
#include "fuzz.h"
#include "output/trace/tracepoint_text.h"
#include "source/kernel/decode/tracepoint.h"
#include "source/kernel/system/kernel_symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *system = size % 8 ? "any" : "raw_syscalls";
    const struct tracepoint_format *format =
        tracepoint_parse(&pool, system, pool_text(&pool, (const char *)data, size));
    if (!format)
        return 0;
    struct field_context context = {.symbols = kernel_symbols_new(NULL)};
    kernel_symbols_use_file(context.symbols, NULL, 0);
    SCOPED_BUFFER payload = {0};
    tracepoint_write_fields(format, cursor_over(data, size), &context, &payload);
    kernel_symbols_free(context.symbols);
    field_context_free(&context);

    const char **names = pool_allocate(&pool, (format->field_count + 1) * sizeof *names);
    for (uint32_t i = 0; i < format->field_count; i++)
        names[i] = format->fields[i].name;
    struct event_type type = {.field_names = names, .field_count = format->field_count};
    const struct print_piece *pieces = print_format_parse(&pool, format->print);
    SCOPED_BUFFER text = {0};
    if (pieces)
        tracepoint_text_append(&text, pieces, &type, cursor_over(payload.data, payload.size));
    return 0;
}
