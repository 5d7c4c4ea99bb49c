#include "stream/signals.h"

#include "base/kernel_names.h"
#include "base/text.h"
#include "stream/names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>

void signal_write(struct buffer *payload, int signal)
{
    SCOPED_BUFFER name = {0};
    signal_as_text(&name, (uint64_t)signal);
    value_write(payload, &(struct value){VALUE_NAME, (uint64_t)signal, .text = buffer_string(&name),
                                         .length = name.size});
}

bool signal_means_bug(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

bool point_is_program(const struct catalog *catalog, uint32_t point)
{
    const struct point *item = catalog_point(catalog, point);
    const struct event_type *type = catalog_type(catalog, item->type);
    return !item->object && type->role == ROLE_CALL && !type->span &&
           strcmp(type->name, PROCESSES_EVENT) == 0;
}

static struct value field_of(const struct event *event, enum signal_field field)
{
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    for (unsigned i = 0; i < field; i++)
        value_skip(&payload);
    return value_read(&payload);
}

bool crash_is_bug(const struct event *crash)
{
    return signal_means_bug((int)field_of(crash, SIGNAL_FIELD_SIGNAL).number);
}

static bool is_in_runtime_library(const struct catalog *catalog, const struct frame *frame)
{
    static const char *const names[] = {"libc.so*",    "libc-*",      "libpthread*", "ld-*",
                                        "libstdc++.*", "libc++*.so*", "libgcc_s*",   "[[]*"};
    const char *path = catalog_object(catalog, frame->object)->path;
    for (size_t i = 0; path && i < COUNT_OF(names); i++)
        if (fnmatch(names[i], path_file_name(path), 0) == 0)
            return true;
    return !path;
}

/* That abort or memcpy was running says little, so their caller is named if it is known. */
static uint32_t telling_frame(const struct catalog *catalog, uint32_t stack)
{
    for (uint32_t at = stack; at; at = catalog_stack(catalog, at)->caller) {
        uint32_t frame = catalog_stack(catalog, at)->frame;
        if (!is_in_runtime_library(catalog, catalog_frame(catalog, frame)))
            return frame;
    }
    return catalog_stack(catalog, stack)->frame;
}

void crash_describe(struct buffer *out, const struct catalog *catalog, const struct event *crash)
{
    const struct context *context = catalog_context(catalog, crash->context);
    const char *comm = context->comm;
    text_append_safe(out, comm && *comm ? comm : "?");
    buffer_format(out, " (process %d", context->pid);
    if (context->tid != context->pid)
        buffer_format(out, ", thread %d", context->tid);
    buffer_text(out, ") was killed by ");
    struct value signal = field_of(crash, SIGNAL_FIELD_SIGNAL);
    SCOPED_FREE char *name = text_copy_part(signal.text ? signal.text : "", signal.length);
    text_append_safe(out, name);
    struct value address = field_of(crash, SIGNAL_FIELD_ADDR);
    struct value sender = field_of(crash, SIGNAL_FIELD_SENDER);
    if (address.kind != VALUE_ABSENT)
        buffer_format(out, " at address 0x%" PRIx64, address.number);
    if (sender.kind != VALUE_ABSENT && sender.number != (uint64_t)context->pid)
        buffer_format(out, " from process %" PRIu64, sender.number);
    if (!crash->stack)
        return;
    uint32_t id = telling_frame(catalog, crash->stack);
    const struct frame *frame = catalog_frame(catalog, id);
    SCOPED_BUFFER scratch = {0};
    buffer_text(out, ", in ");
    text_append_safe(out, frame_symbol_name(catalog, id, false, &scratch));
    if (!frame->file || !frame->line)
        return;
    buffer_text(out, " (");
    text_append_safe(out, path_file_name(frame->file));
    buffer_format(out, ":%" PRIu32 ")", frame->line);
}

void crash_warn(struct catalog *catalog, const struct event *crash)
{
    enum {
        MOST_WARNINGS = 32
    };
    if (!crash_is_bug(crash))
        return;
    SCOPED_BUFFER text = {0};
    if (catalog_warning_end(catalog) <= MOST_WARNINGS)
        crash_describe(&text, catalog, crash);
    else
        buffer_text(&text, "further processes crashed");
    catalog_warn(catalog, "%s", buffer_string(&text));
}
