#include "unwind/table.h"

#include "arch/elf.h"
#include "arch/frame_inference.h"
#include "base/sort.h"
#include "languages/language.h"

/* Enough for the loader's entry code, which has neither a size nor a table. */
#define ENTRY_CODE_SIZE 80
/* Less code without a table is padding. More is a runtime's, or built for frame pointers. */
#define MIN_INFERRED_SIZE 16
#define MAX_INFERRED_SIZE (1 << 20)

/* A run of code, described by an FDE or else by one rule. */
struct piece {
    uint64_t start;
    uint64_t end;
    const struct eh_frame *frames;
    const struct fde_entry *entry;
    struct unwind_rule rule;
};

struct compiler {
    struct object *object;
    VECTOR(struct piece) pieces;
    VECTOR(struct unwind_row) rows;
    const struct language_traits *language;
    uint64_t base;
    uint64_t done; /* the rows reach this far */
};

static bool is_described(const struct compiler *compiler, uint64_t address)
{
    struct fde fde;
    return eh_frame_find(object_eh_frame(compiler->object), FILE_ADDRESS(address), &fde);
}

static void add_piece(struct compiler *compiler, uint64_t start, uint64_t end,
                      enum unwind_kind kind)
{
    VECTOR_PUSH(&compiler->pieces,
                (struct piece){.start = start, .end = end, .rule = unwind_rule_of_kind(kind)});
}

static void add_entries(struct compiler *compiler, const struct eh_frame *frames)
{
    VECTOR_EACH (entry, &frames->entries) {
        uint64_t start = entry->address.value;
        if (!frames->is_debug_frame || !is_described(compiler, start))
            VECTOR_PUSH(&compiler->pieces, (struct piece){.start = start,
                                                          .end = start + entry->size,
                                                          .frames = frames,
                                                          .entry = entry});
    }
}

/* For a function that starts a thread or a fiber without saying so in a table. */
static void add_root(struct compiler *compiler, const char *name)
{
    const struct symbol *symbol = object_find_symbol(compiler->object, name);
    if (!symbol)
        return;
    /* A made-up return address may be a function's first byte, and is looked up one before. */
    uint64_t start = symbol->address.value;
    if (!is_described(compiler, start - 1))
        add_piece(compiler, start - 1, start, UNWIND_ROOT);
    const struct function *function = object_function_at(compiler->object, symbol->address);
    if (function && !is_described(compiler, start))
        add_piece(compiler, start, function->address.value + function->size, UNWIND_ROOT);
}

static void add_roots(struct compiler *compiler)
{
    struct object *object = compiler->object;
    add_root(compiler, "__start_context");
    for (const char *const *name = compiler->language->root_functions; name && *name; name++)
        add_root(compiler, *name);

    uint64_t entry = object_header(object)->e_entry;
    if (!entry || is_described(compiler, entry))
        return;
    uint64_t end = entry + 1;
    while (end < entry + ENTRY_CODE_SIZE && !is_described(compiler, end)) {
        const struct function *function = object_function_at(object, FILE_ADDRESS(end));
        if (function && function->address.value > entry)
            break;
        end++;
    }
    add_piece(compiler, entry, end, UNWIND_ROOT);
}

static void add_row(struct compiler *compiler, uint64_t end, struct unwind_rule rule)
{
    uint64_t start = compiler->done - compiler->base;
    if (end <= compiler->done || start > UINT32_MAX)
        return;
    compiler->done = end;
    rule = unwind_rule_checked(rule);
    if (compiler->rows.count && !memcmp(&VECTOR_LAST(&compiler->rows)->rule, &rule, sizeof rule))
        return;
    VECTOR_PUSH(&compiler->rows, (struct unwind_row){(uint32_t)start, rule});
}

static void add_inferred_row(void *data, struct file_address end, struct unwind_rule rule)
{
    struct compiler *compiler = data;
    add_row(compiler, end.value, rule);
}

/* The address of the next signal return before `end`, or 0. */
static uint64_t find_signal_return(const struct compiler *compiler, uint64_t from, uint64_t end)
{
    struct cursor pattern = arch_signal_return_code();
    struct cursor code = object_bytes_in(compiler->object, FILE_ADDRESS(from), end - from);
    size_t length = cursor_left(&code);
    const uint8_t *found =
        length ? memmem(code.at, length, pattern.at, cursor_left(&pattern)) : NULL;
    return found ? from + (uint64_t)(found - code.at) : 0;
}

static void infer_up_to(struct compiler *compiler, uint64_t end)
{
    uint64_t size = end - MIN(compiler->done, end);
    if (compiler->language->describe_frames)
        compiler->language->describe_frames(compiler->object, FILE_ADDRESS(compiler->done), size,
                                            add_inferred_row, compiler);
    else if (size >= MIN_INFERRED_SIZE && size <= MAX_INFERRED_SIZE)
        arch_infer_frames(compiler->object, FILE_ADDRESS(compiler->done), size, add_inferred_row,
                          compiler);
    add_row(compiler, end, unwind_rule_by_frame_pointer());
}

static void fill_gap(struct compiler *compiler, uint64_t end)
{
    struct cursor pattern = arch_signal_return_code();
    uint64_t at = compiler->done;
    while (at < end && (at = find_signal_return(compiler, at, end))) {
        infer_up_to(compiler, at - 1);
        at += cursor_left(&pattern);
        add_row(compiler, at, unwind_rule_of_kind(UNWIND_SIGNAL));
    }
    infer_up_to(compiler, end);
}

static void compile_piece(struct compiler *compiler, const struct piece *piece)
{
    fill_gap(compiler, piece->start);
    struct fde fde;
    if (!piece->entry || !eh_frame_read(piece->frames, piece->entry, &fde)) {
        add_row(compiler, piece->end, piece->rule);
        return;
    }
    struct cfi_rows rows;
    cfi_rows_start(&rows, &fde);
    while (cfi_rows_next(&rows))
        add_row(compiler, rows.end.value, arch_unwind_rule(&rows));
    add_row(compiler, piece->end, unwind_rule_of_kind(UNWIND_UNKNOWN));
}

/* Returns the end of the code. */
static uint64_t find_code(struct compiler *compiler)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(compiler->object, &count);
    uint64_t end = 0;
    compiler->base = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X)) {
            compiler->base = MIN(compiler->base, segments[i].p_vaddr);
            end = MAX(end, segments[i].p_vaddr + segments[i].p_memsz);
        }
    }
    compiler->done = compiler->base;
    return end;
}

static void compile(struct compiler *compiler)
{
    struct object *object = compiler->object;
    uint64_t end = find_code(compiler);
    add_entries(compiler, object_eh_frame(object));
    compiler->language = language_traits_of(object);
    if (!compiler->language->describe_frames)
        add_entries(compiler, object_debug_frame(object));
    add_roots(compiler);

    sort_by_key(compiler->pieces.items, compiler->pieces.count, sizeof(struct piece));
    VECTOR_EACH (piece, &compiler->pieces)
        compile_piece(compiler, piece);
    fill_gap(compiler, end);
    add_row(compiler, UINT64_MAX, unwind_rule_by_frame_pointer());
}

struct unwind_table *unwind_table_compile(struct object *object)
{
    struct compiler compiler = {.object = object};
    if (arch_is_native(object_header(object)))
        compile(&compiler);

    size_t size = compiler.rows.count * sizeof(struct unwind_row);
    struct unwind_table *table = memory_zeroed(1, sizeof *table + size);
    table->base = compiler.base;
    table->row_count = compiler.rows.count;
    if (size)
        memcpy(table->rows, compiler.rows.items, size);
    VECTOR_FREE(&compiler.pieces);
    VECTOR_FREE(&compiler.rows);
    return table;
}
