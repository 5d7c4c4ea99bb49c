#include "source/kernel/decode/tracepoint.h"

#include "spec/pattern.h"
#include "stream/print_format.h"

#include <ctype.h>

#define MOST_ADDED_FIELDS 2

/* The system call tracepoints widen every argument, and call them all unsigned. */
static const struct known_type {
    const char *name;
    uint32_t width;
    enum field_shape shape;
} known_types[] = {
    {"int", 4, FIELD_SIGNED},          {"pid_t", 4, FIELD_SIGNED},
    {"clockid_t", 4, FIELD_SIGNED},    {"timer_t", 4, FIELD_SIGNED},
    {"mqd_t", 4, FIELD_SIGNED},        {"key_t", 4, FIELD_SIGNED},
    {"key_serial_t", 4, FIELD_SIGNED}, {"rwf_t", 4, FIELD_SIGNED},
    {"__s32", 4, FIELD_SIGNED},        {"s32", 4, FIELD_SIGNED},
    {"long", 8, FIELD_SIGNED},         {"off_t", 8, FIELD_SIGNED},
    {"loff_t", 8, FIELD_SIGNED},       {"unsigned int", 4, FIELD_UNSIGNED},
    {"unsigned", 4, FIELD_UNSIGNED},   {"u32", 4, FIELD_UNSIGNED},
    {"__u32", 4, FIELD_UNSIGNED},      {"uid_t", 4, FIELD_UNSIGNED},
    {"gid_t", 4, FIELD_UNSIGNED},      {"umode_t", 2, FIELD_UNSIGNED},
    {"u8", 1, FIELD_UNSIGNED},         {"u16", 2, FIELD_UNSIGNED},
    {"u64", 8, FIELD_UNSIGNED},        {"unsigned long", 8, FIELD_UNSIGNED},
    {"s8", 1, FIELD_SIGNED},           {"s16", 2, FIELD_SIGNED},
    {"s64", 8, FIELD_SIGNED},          {"bool", 1, FIELD_BOOL},
    {"cpumask_t", 8, FIELD_HEX},
};

/* Integer fields that hold addresses, by the names that the kernel gives them. */
static const char *const address_names[] = {"addr", "address", "ip", "call_site", "brk"};

static bool take_prefix(char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0)
        return false;
    *text += length;
    return true;
}

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = 0;
}

static bool is_address_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(address_names); i++) {
        if (strcmp(name, address_names[i]) == 0)
            return true;
    }
    return false;
}

static void classify(struct tracepoint_field *field, const char *type)
{
    if (strchr(type, '*')) {
        field->shape = FIELD_HEX;
        return;
    }
    if (field->array && strcmp(type, "char") == 0) {
        field->shape = FIELD_TEXT;
        field->array = false;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        const struct known_type *known = &known_types[i];
        if (strcmp(type, known->name) != 0)
            continue;
        field->shape = known->shape;
        field->width = field->width ? MIN(field->width, known->width) : known->width;
    }
    field->is_signed = field->shape == FIELD_SIGNED;
    if (field->width == sizeof(uint64_t) && is_address_name(field->name))
        field->shape = FIELD_HEX;
}

/* Cuts the brackets out of a declaration; the number in them, if it is one. */
static unsigned long cut_brackets(char *declaration, bool *found)
{
    char *open = strchr(declaration, '['), *close = strrchr(declaration, ']');
    *found = open && close > open;
    if (!*found)
        return 0;
    char *end;
    unsigned long count = strtoul(open + 1, &end, 0);
    if (end != close)
        count = 0;
    memmove(open, close + 1, strlen(close));
    return count;
}

static bool parse_declaration(struct pool *pool, char *text, struct tracepoint_field *field)
{
    if (take_prefix(&text, "__data_loc "))
        field->place = PLACE_DYNAMIC;
    else if (take_prefix(&text, "__rel_loc "))
        field->place = PLACE_RELATIVE;
    field->is_constant = take_prefix(&text, "const ");

    unsigned long count = cut_brackets(text, &field->array);
    field->array |= field->place != PLACE_INLINE;
    trim_end(text);
    char *name = text + strlen(text);
    while (name > text && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    if (name == text || !*name)
        return false;
    field->name = pool_text(pool, name, strlen(name));
    *name = 0;
    trim_end(text);
    field->type = pool_text(pool, text, strlen(text));

    if (field->place == PLACE_INLINE)
        field->width = !field->array ? field->size : count ? (uint32_t)(field->size / count) : 0;
    classify(field, text);
    if (!field->width || field->width > sizeof(uint64_t)) {
        field->width = 1;
        field->array = field->shape != FIELD_TEXT;
    }
    return true;
}

static uint32_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? (uint32_t)strtoul(found + strlen(key), NULL, 10) : 0;
}

static bool parse_field(struct pool *pool, char *line, struct tracepoint_field *out)
{
    char *rest = strchr(line, ';');
    if (!rest)
        return false;
    *rest++ = 0;
    *out = (struct tracepoint_field){
        .offset = number_after(rest, "offset:"),
        .size = number_after(rest, "size:"),
        .shape = number_after(rest, "signed:") ? FIELD_SIGNED : FIELD_UNSIGNED,
    };
    out->is_declared_signed = out->shape == FIELD_SIGNED;
    return parse_declaration(pool, line, out);
}

static bool is_bookkeeping(const char *name)
{
    return strncmp(name, "common_", strlen("common_")) == 0 || strcmp(name, "__syscall_nr") == 0;
}

static bool is_scalar(const struct tracepoint_field *field)
{
    return !field->array && field->shape != FIELD_TEXT && field->shape != FIELD_BYTES;
}

bool tracepoint_field_is_word(const struct tracepoint_field *field)
{
    return is_scalar(field) && field->size <= sizeof(uint64_t) &&
           __builtin_popcount(field->size) == 1;
}

/* A probe's argument of type x64 is declared u64: only the print format tells. */
static void find_hex_fields(struct tracepoint_format *format)
{
    for (uint32_t i = 0; i < format->field_count; i++) {
        struct tracepoint_field *field = &format->fields[i];
        SCOPED_FREE char *hex = text_format(" %s=0x%%", field->name);
        if (is_scalar(field) && strstr(format->print, hex))
            field->shape = FIELD_HEX;
    }
}

/* The field that a conversion prints as bytes, or NULL. */
static const char *printed_as_bytes(const struct print_node *argument)
{
    if (argument->kind == PRINT_BYTES)
        return argument->text;
    bool in_hex = argument->kind == PRINT_HEX || argument->kind == PRINT_HEX_STRING;
    return in_hex && argument->operands[0]->kind == PRINT_FIELD ? argument->operands[0]->text
                                                                : NULL;
}

static void shape_as_printed(struct tracepoint_field *field, const struct print_piece *piece)
{
    const char *bytes = printed_as_bytes(piece->argument);
    if (bytes && field->shape == FIELD_TEXT && strcmp(field->name, bytes) == 0)
        field->shape = FIELD_BYTES;
    else if (print_piece_is_symbol(piece) && piece->argument->kind == PRINT_FIELD &&
             is_scalar(field) && strcmp(field->name, piece->argument->text) == 0)
        field->shape = FIELD_SYMBOL;
}

static void find_symbols_and_bytes(struct tracepoint_format *format)
{
    SCOPED(pool_free) struct pool pool = {0};
    for (const struct print_piece *piece = print_format_parse(&pool, format->print); piece;
         piece = piece->next) {
        for (uint32_t i = 0; piece->argument && i < format->field_count; i++)
            shape_as_printed(&format->fields[i], piece);
    }
}

/* An int is passed in half a register, and the format prints all of it: -1 as 0xffffffff. */
static void print_as_passed(struct pool *pool, struct tracepoint_format *format)
{
    SCOPED_FREE char *print = text_copy(format->print);
    for (uint32_t i = 0; i < format->field_count; i++) {
        const struct tracepoint_field *field = &format->fields[i];
        SCOPED_FREE char *use = text_format("(REC->%s)", field->name);
        const char *found = strstr(print, use);
        if (!found || field->shape != FIELD_SIGNED || field->width != sizeof(int32_t))
            continue;
        SCOPED_FREE char *old = print;
        print = text_format("%.*s(u32)%s", (int)(found - old), old, found);
    }
    format->print = pool_text(pool, print, strlen(print));
}

const struct tracepoint_field *tracepoint_field_named(const struct tracepoint_format *format,
                                                      const char *name)
{
    for (uint32_t i = 0; i < format->field_count; i++) {
        if (strcmp(format->fields[i].name, name) == 0)
            return &format->fields[i];
    }
    return NULL;
}

bool tracepoint_is_system_call(const struct tracepoint_format *format)
{
    return strcmp(format->system, "syscalls") == 0 || strcmp(format->system, "raw_syscalls") == 0;
}

/* The numbers stay as they are, for scripts and filters; their names come as further fields. */
static void add_system_call_names(struct tracepoint_format *format)
{
    bool raw = strcmp(format->system, "raw_syscalls") == 0;
    bool exit = strncmp(format->name, "sys_exit", strlen("sys_exit")) == 0;
    for (uint32_t i = 0, count = format->field_count, added = 0;
         i < count && added < MOST_ADDED_FIELDS; i++) {
        struct tracepoint_field field = format->fields[i];
        if (raw && strcmp(field.name, "id") == 0) {
            field.name = SYSTEM_CALL_FIELD;
            field.shape = FIELD_SYSTEM_CALL;
        } else if (exit && strcmp(field.name, "ret") == 0) {
            field.name = ERROR_FIELD;
            field.shape = FIELD_ERROR;
        } else {
            if (raw && field.array)
                format->fields[i].shape = FIELD_HEX;
            continue;
        }
        format->fields[format->field_count++] = field;
        added++;
    }
}

struct tracepoint_format *tracepoint_parse(struct pool *pool, const char *system, const char *text)
{
    struct tracepoint_format *format = POOL_NEW(pool, struct tracepoint_format);
    format->system = pool_text(pool, system, strlen(system));
    SCOPED_VECTOR(struct tracepoint_field) fields = {0};
    SCOPED_VECTOR(struct tracepoint_field) places = {0};
    SCOPED_FREE char *copy = text_copy(text);
    format->print = "";
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        struct tracepoint_field field;
        if (take_prefix(&line, "name: ")) {
            format->name = pool_text(pool, line, strlen(line));
        } else if (take_prefix(&line, "ID: ")) {
            format->id = strtoull(line, NULL, 10);
        } else if (take_prefix(&line, "print fmt: ")) {
            format->print = pool_text(pool, line, strlen(line));
        } else if (take_prefix(&line, "field:")) {
            if (!parse_field(pool, line, &field))
                return NULL;
            if (tracepoint_is_probe_place(field.name))
                VECTOR_PUSH(&places, field);
            else if (!is_bookkeeping(field.name))
                VECTOR_PUSH(&fields, field);
        }
    }
    if (!format->name)
        return NULL;

    format->fields = pool_allocate(pool, (fields.count + places.count + MOST_ADDED_FIELDS) *
                                             sizeof *format->fields);
    VECTOR_EACH (field, &fields)
        format->fields[format->field_count++] = *field;
    if (tracepoint_is_system_call(format)) {
        print_as_passed(pool, format);
        add_system_call_names(format);
    } else {
        find_hex_fields(format);
    }
    find_symbols_and_bytes(format);
    VECTOR_EACH (place, &places)
        format->fields[format->field_count + format->place_count++] = *place;
    return format;
}

bool tracepoint_may_be_in_interrupt(const struct tracepoint_format *format)
{
    static const char *const outside_interrupts[] = {
        "exceptions:page_fault_user",
        "filemap:mm_filemap_add_to_page_cache",
        "mmap:vm_unmapped_area",
        "raw_syscalls:*",
        "sched:sched_process_exec",
        "sched:sched_process_exit",
        "sched:sched_process_fork",
        "sched:sched_process_wait",
        "sched:sched_switch",
        "signal:signal_deliver",
        "syscalls:*",
        "task:*",
    };
    SCOPED_FREE char *name = text_format("%s:%s", format->system, format->name);
    for (size_t i = 0; i < COUNT_OF(outside_interrupts); i++)
        if (glob_matches(outside_interrupts[i], name))
            return false;
    return true;
}
