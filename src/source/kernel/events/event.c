#include "source/kernel/events/event.h"

#include "source/kernel/system/settings.h"
#include "source/kernel/system/tracefs.h"

const char *event_list_text(struct event_list *list, const char *text)
{
    return pool_text(&list->pool, text, strlen(text));
}

struct kernel_event *event_list_add(struct event_list *list, const char *name, uint32_t type,
                                    uint64_t config)
{
    VECTOR_PUSH(
        list, (struct kernel_event){
                  .name = event_list_text(list, name),
                  .attr = {.type = type, .size = sizeof(struct perf_event_attr), .config = config},
              });
    struct kernel_event *event = VECTOR_LAST(list);
    if (attr_is_clock(&event->attr))
        event->unit = "ns";
    return event;
}

struct sonde_error *event_list_read_format(struct event_list *list, const char *system,
                                           const char *name, const struct tracepoint_format **out)
{
    const char *root;
    TRY(tracefs_find(&root));
    SCOPED_FREE char *text = setting_text("%s/events/%s/%s/format", root, system, name);
    if (!text)
        return error_from_errno("cannot read the format of %s:%s", system, name);
    *out = tracepoint_parse(&list->pool, system, text);
    return *out ? NULL : error_new("cannot understand the format of %s:%s", system, name);
}

struct sonde_error *event_list_add_tracepoint(struct event_list *list, const char *system,
                                              const char *name)
{
    const struct tracepoint_format *format;
    TRY(event_list_read_format(list, system, name, &format));
    SCOPED_FREE char *shown = text_format("%s:%s", system, name);
    event_list_add(list, shown, PERF_TYPE_TRACEPOINT, format->id)->format = format;
    return NULL;
}

void event_refuse(struct event_list *list, struct kernel_event *event, struct sonde_error *why)
{
    SCOPED_BUFFER line = {0};
    for (const char *at = sonde_error_message(why); *at; at++) {
        if (*at != '\n')
            buffer_byte(&line, (uint8_t)*at);
        else
            buffer_text(&line, line.size && strchr(".?", at[-1]) ? " " : ". ");
    }
    event->refusal = event_list_text(list, buffer_string(&line));
    sonde_error_free(why);
}

void event_list_free(struct event_list *list)
{
    VECTOR_FREE(list);
    pool_free(&list->pool);
}
