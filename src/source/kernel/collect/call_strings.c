#include "source/kernel/collect/call_strings.h"

#include "arch/kernel.h"
#include "process/proc.h"
#include "source/kernel/features/features.h"
#include "source/kernel/system/dynamic.h"
#include "source/kernel/system/tracefs.h"

#include <fcntl.h>
#include <linux/capability.h>

#define ENTRY_PREFIX "sys_enter_"
#define STRING_FIELD "__%s_val"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* A `char *` is mostly room for a result, and a `const char *` a string. These are the exceptions.
 */
static const char *const strings_without_const[] = {
    "mount dev_name", "mount dir_name", "mount type",
    "umount name",    "utime filename", "utimes filename",
};
static const char *const constant_bytes[] = {"write buf", "pwrite64 buf", "mq_timedsend u_msg_ptr"};

static const char *call_of(const struct tracepoint_format *format)
{
    return format->name + strlen(ENTRY_PREFIX);
}

static bool is_among(const char *text, const char *const *list, size_t count)
{
    while (count && strcmp(text, list[count - 1]) != 0)
        count--;
    return count;
}

static bool is_string(const struct tracepoint_format *format, const struct tracepoint_field *field)
{
    SCOPED_FREE char *key = text_format("%s %s", call_of(format), field->name);
    if (!field->type || strcmp(field->type, "char *") != 0)
        return false;
    return field->is_constant
               ? !is_among(key, constant_bytes, COUNT_OF(constant_bytes))
               : is_among(key, strings_without_const, COUNT_OF(strings_without_const));
}

static size_t count_missing_strings(const struct tracepoint_format *format)
{
    if (!format || strcmp(format->system, "syscalls") != 0 ||
        strncmp(format->name, ENTRY_PREFIX, strlen(ENTRY_PREFIX)) != 0)
        return 0;
    size_t count = 0;
    for (uint32_t i = 0; i < format->field_count; i++) {
        if (format->fields[i].place != PLACE_INLINE)
            return 0;
        count += is_string(format, &format->fields[i]);
    }
    return count;
}

void call_strings_list_fields(const struct tracepoint_format *format, struct pool *pool,
                              field_name_list *out)
{
    for (uint32_t i = 0; i < format->field_count; i++)
        VECTOR_PUSH(out, format->fields[i].name);
    for (uint32_t i = 0; i < format->field_count && count_missing_strings(format); i++)
        if (is_string(format, &format->fields[i]))
            VECTOR_PUSH(out, pool_format(pool, STRING_FIELD, format->fields[i].name));
}

/* The field whose string has this name; or NULL. */
static const struct tracepoint_field *string_named(const struct tracepoint_format *format,
                                                   const char *name)
{
    for (uint32_t i = 0; i < format->field_count; i++) {
        const struct tracepoint_field *field = &format->fields[i];
        SCOPED_FREE char *string = text_format(STRING_FIELD, field->name);
        if (is_string(format, field) && (!strcmp(name, string) || !strcmp(name, field->name)))
            return field;
    }
    return NULL;
}

const struct tracepoint_field *call_strings_pointer_of(const struct tracepoint_format *format,
                                                       const struct tracepoint_field *string)
{
    return string_named(format, string->name);
}

/*
 * A tracepoint's filter can compare the text behind a pointer, and a kprobe's cannot, so it is
 * given the string's own field. Returns whether the filter names a string at all.
 */
static bool translate_filter(const struct kernel_event *event, struct buffer *out)
{
    bool names_string = false;
    for (const char *at = event->filter; at && *at;) {
        const char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        size_t length = closing ? (size_t)(closing + 1 - at) : strspn(at, NAME_CHARACTERS);
        SCOPED_FREE char *word = text_copy_part(at, MAX(length, 1));
        const struct tracepoint_field *field = string_named(event->format, word);
        if (field)
            buffer_format(out, STRING_FIELD, field->name);
        else
            buffer_text(out, word);
        names_string |= field != NULL;
        at += strlen(word);
    }
    return names_string;
}

static struct sonde_error *define(struct call_strings *strings, const char *name,
                                  const struct tracepoint_format *format)
{
    SCOPED_BUFFER line = {0};
    buffer_format(&line, "p:%s/%s %s%s", strings->group, name, arch_system_call_prefix(),
                  call_of(format));
    for (uint32_t i = 0; i < format->field_count; i++)
        buffer_format(&line, " %s=+%d($arg1):x64", format->fields[i].name,
                      arch_call_argument_offset(i));
    for (uint32_t i = 0; i < format->field_count; i++) {
        if (is_string(format, &format->fields[i]))
            buffer_format(&line, " " STRING_FIELD "=+0(+%d($arg1)):ustring", format->fields[i].name,
                          arch_call_argument_offset(i));
    }
    TRY(dynamic_add(KPROBES, buffer_string(&line)));
    VECTOR_PUSH(&strings->removals, text_format("-:%s/%s", strings->group, name));
    return NULL;
}

/* Puts `more` after the first `text` in a print format, if it is there. */
static const char *insert_after(struct pool *pool, const char *print, const char *text,
                                const char *more)
{
    const char *found = strstr(print, text), *end = found ? found + strlen(text) : NULL;
    return found ? pool_format(pool, "%.*s%s%s", (int)(end - print), print, more, end) : print;
}

/* The tracepoint's names, types and text, over the kprobe's data. */
static const struct tracepoint_format *join_formats(struct pool *pool,
                                                    const struct tracepoint_format *tracepoint,
                                                    const struct tracepoint_format *probe)
{
    struct tracepoint_format *joined = POOL_NEW(pool, struct tracepoint_format);
    *joined = *tracepoint;
    joined->id = probe->id;
    joined->fields = probe->fields;
    joined->field_count = probe->field_count;
    for (uint32_t i = 0, next = tracepoint->field_count; i < tracepoint->field_count; i++) {
        struct tracepoint_field field = tracepoint->fields[i];
        field.offset = joined->fields[i].offset;
        joined->fields[i] = field;
        if (!is_string(tracepoint, &field))
            continue;
        struct tracepoint_field *string = &joined->fields[next++];
        string->shape = FIELD_CALL_STRING;
        string->is_only_string = probe->field_count == tracepoint->field_count + 1;
        SCOPED_FREE char *conversion = text_format("%s: 0x%%08lx", field.name);
        SCOPED_FREE char *use = text_format("(REC->%s))", field.name);
        SCOPED_FREE char *argument = text_format(", __get_str(%s)", string->name);
        joined->print = insert_after(pool, joined->print, conversion, " \\\"%s\\\"");
        joined->print = insert_after(pool, joined->print, use, argument);
    }
    return joined;
}

static struct sonde_error *check_possible(const struct kernel_event *event)
{
    TRY(feature_check(FEATURE_KPROBES));
    if (!has_capability(CAP_PERFMON) && !has_capability(CAP_SYS_ADMIN))
        return error_new("the fields of a kprobe need root or CAP_PERFMON");
    if (event->attr.exclude_kernel || event->attr.exclude_user)
        return error_new("the modifiers u and k would not mean the same for a kprobe");
    if (event->filter && strstr(event->filter, "__syscall_nr"))
        return error_new("a kprobe has no __syscall_nr for the filter");
    return NULL;
}

static struct sonde_error *stand_in(struct call_strings *strings, struct event_list *events,
                                    struct kernel_event *event)
{
    TRY(check_possible(event));
    if (!strings->group) {
        const char *root;
        TRY(tracefs_find(&root));
        strings->group = dynamic_new_group();
        strings->file = text_format("%s/kprobe_events", root);
    }
    SCOPED_FREE char *name = text_format("%s_%zu", strings->group, strings->removals.count);
    TRY(define(strings, name, event->format));
    const struct tracepoint_format *probe;
    TRY(event_list_read_format(events, strings->group, name, &probe));
    event->format = join_formats(&events->pool, event->format, probe);
    event->attr.config = probe->id;
    /* The tracepoint's stack begins in the program. */
    event->attr.exclude_callchain_kernel = 1;
    return NULL;
}

static void add_event(struct call_strings *strings, struct event_plan *plan,
                      struct kernel_event event)
{
    const struct run_setup *setup = plan->setup;
    struct kernel_event witness = event;
    size_t missing = count_missing_strings(event.format);
    SCOPED_BUFFER filter = {0};
    bool filters_strings = missing && translate_filter(&event, &filter);
    if (!missing || (setup->options.counts_suffice && !filters_strings)) {
        VECTOR_PUSH(&plan->events, event);
        return;
    }
    struct sonde_error *error = stand_in(strings, &plan->events, &event);
    if (!error && filters_strings)
        event.filter = event_list_text(&plan->events, buffer_string(&filter));
    VECTOR_PUSH(&plan->events, event);
    if (error) {
        const char *reason = sonde_error_message(error);
        catalog_warn(setup->catalog,
                     "system calls show only the addresses of their strings, which this kernel "
                     "gives to a kprobe alone: %.*s",
                     (int)strcspn(reason, "\n"), reason);
        sonde_error_free(error);
    } else if (dynamic_may_outgrow_record(missing) && filters_strings) {
        catalog_warn(setup->catalog,
                     "a call of %s whose strings are too long for a record goes uncounted",
                     call_of(event.format));
    } else if (dynamic_may_outgrow_record(missing)) {
        witness.is_witness = witness.follows_leader = true;
        VECTOR_PUSH(&plan->events, witness);
    }
}

void call_strings_add(struct call_strings *strings, struct event_plan *plan)
{
    SCOPED_FREE struct kernel_event *given = TAKE(plan->events.items);
    size_t count = plan->events.count;
    plan->events.count = plan->events.capacity = 0;
    for (size_t i = 0; i < count; i++)
        add_event(strings, plan, given[i]);
}

void call_strings_remove(const struct call_strings *strings)
{
    SCOPED_FD int fd = strings->file ? open(strings->file, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    VECTOR_EACH (line, &strings->removals)
        (void)!write(fd, *line, strlen(*line));
}

void call_strings_free(struct call_strings *strings)
{
    VECTOR_EACH (line, &strings->removals)
        free(*line);
    VECTOR_FREE(&strings->removals);
    free(strings->file);
    free(strings->group);
}
