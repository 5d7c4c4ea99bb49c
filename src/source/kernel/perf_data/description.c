#include "source/kernel/perf_data/description.h"

#include "source/kernel/decode/decoder.h"
#include "source/kernel/events/event.h"
#include "source/kernel/events/generic.h"

#include <inttypes.h>

enum feature_number {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_FOLDER = 24,
};

#define TRACING_MAGIC "\027\010\104tracing"
#define BUILD_ID_ROOM 20
#define BUILD_ID_HAS_SIZE (1U << 15)
#define MOST_EVENTS 65536

bool description_add_event(struct description *description, struct cursor attr, struct cursor ids)
{
    if (attr.failed || ids.failed || cursor_left(&attr) < PERF_ATTR_SIZE_VER0 ||
        description->events.count == MOST_EVENTS)
        return false;
    struct described_event *event = POOL_NEW(&description->pool, struct described_event);
    memcpy(&event->channel.attr, attr.at, MIN(cursor_left(&attr), sizeof event->channel.attr));
    VECTOR_PUSH(&description->events, event);
    while (cursor_left(&ids))
        map_put_pointer(&description->events_by_id, cursor_u64(&ids), event);
    return true;
}

void description_name_event(struct description *description, uint64_t id, const char *name)
{
    struct described_event *event = map_get_pointer(&description->events_by_id, id);
    if (event && *name)
        event->name = pool_text(&description->pool, name, strlen(name));
}

/* Its length comes first, and counts the NUL and the padding. */
static const char *take_text(struct cursor *bytes)
{
    struct cursor text = cursor_part(bytes, cursor_u32(bytes));
    return cursor_string(&text);
}

static void add_event_names(struct description *description, struct cursor *bytes)
{
    uint32_t count = cursor_u32(bytes), attr_size = cursor_u32(bytes);
    for (uint32_t i = 0; i < count && !bytes->failed; i++) {
        cursor_take(bytes, attr_size);
        uint64_t id_count = cursor_u32(bytes);
        const char *name = take_text(bytes);
        struct cursor ids = cursor_part(bytes, id_count * sizeof(uint64_t));
        description_name_event(description, cursor_u64(&ids), name);
    }
}

static void add_command_line(struct description *description, struct cursor *bytes)
{
    SCOPED_BUFFER line = {0};
    for (uint32_t count = cursor_u32(bytes); count && !bytes->failed; count--)
        buffer_format(&line, "%s%s", line.size ? " " : "", take_text(bytes));
    catalog_set_property(description->catalog, PROPERTY_COMMAND, buffer_string(&line));
}

bool description_add_build_id(struct description *description, struct cursor record)
{
    cursor_take(&record, sizeof(uint32_t));
    bool has_size = cursor_u16(&record) & BUILD_ID_HAS_SIZE;
    cursor_take(&record, sizeof(uint16_t) + sizeof(pid_t));
    struct cursor id = cursor_part(&record, BUILD_ID_ROOM);
    size_t size = (uint8_t)cursor_u32(&record);
    const char *path = cursor_string(&record);
    if (record.failed)
        return false;
    SCOPED_BUFFER text = {0};
    for (size = has_size ? size : BUILD_ID_ROOM; size && cursor_left(&id); size--)
        buffer_format(&text, "%02x", cursor_u8(&id));
    if (text.size)
        map_put_pointer(&description->build_ids, hash_bytes(path, strlen(path)),
                        pool_text(&description->pool, buffer_string(&text), text.size));
    return true;
}

static void add_build_ids(struct description *description, struct cursor *bytes)
{
    while (cursor_left(bytes)) {
        struct cursor header = *bytes;
        cursor_take(&header, offsetof(struct perf_event_header, size));
        if (!description_add_build_id(description, cursor_part(bytes, cursor_u16(&header))))
            cursor_fail(bytes);
    }
}

static void add_formats(struct description *description, const char *system, struct cursor *bytes)
{
    for (uint32_t count = cursor_u32(bytes); count && !bytes->failed; count--) {
        struct cursor file = cursor_part(bytes, cursor_u64(bytes));
        if (!cursor_left(&file))
            continue;
        SCOPED_FREE char *text = text_copy_part((const char *)file.at, cursor_left(&file));
        const struct tracepoint_format *format = tracepoint_parse(&description->pool, system, text);
        if (format)
            map_put_pointer(&description->formats, format->id, format);
    }
}

bool description_add_tracing_data(struct description *description, struct cursor bytes)
{
    const uint8_t *magic = cursor_take(&bytes, strlen(TRACING_MAGIC));
    if (!magic || memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
        return false;
    /* A version; the byte order, the size of a long and of a page; two files about the ring. */
    cursor_string(&bytes);
    cursor_take(&bytes, 2 + sizeof(uint32_t));
    for (int i = 0; i < 2; i++) {
        cursor_string(&bytes);
        cursor_take(&bytes, cursor_u64(&bytes));
    }
    add_formats(description, "ftrace", &bytes);
    for (uint32_t count = cursor_u32(&bytes); count && !bytes.failed; count--) {
        const char *system = cursor_string(&bytes);
        add_formats(description, system, &bytes);
    }
    return !bytes.failed;
}

bool description_add_feature(struct description *description, uint64_t feature, struct cursor bytes)
{
    switch (feature) {
    case FEATURE_TRACING_DATA:
        return description_add_tracing_data(description, bytes);
    case FEATURE_BUILD_IDS:
        add_build_ids(description, &bytes);
        break;
    case FEATURE_RELEASE:
        catalog_set_property(description->catalog, PROPERTY_KERNEL, take_text(&bytes));
        break;
    case FEATURE_ARCHITECTURE:
        catalog_set_property(description->catalog, PROPERTY_ARCHITECTURE, take_text(&bytes));
        break;
    case FEATURE_COMMAND_LINE:
        add_command_line(description, &bytes);
        break;
    case FEATURE_EVENT_NAMES:
        add_event_names(description, &bytes);
        break;
    case FEATURE_FOLDER:
        catalog_warn_of_omission(description->catalog,
                                 "the samples of `perf record --threads` are in other "
                                 "files, which are not read");
        break;
    default:
        break;
    }
    return !bytes.failed;
}

static char *name_of(const struct described_event *event)
{
    const struct channel *channel = &event->channel;
    struct generic_event generic;
    if (event->name)
        return text_copy(event->name);
    if (channel->format)
        return text_format("%s:%s", channel->format->system, channel->format->name);
    if (generic_event_encoded(channel->attr.type, channel->attr.config, &generic))
        return text_copy(generic.name);
    return text_format("event-%" PRIu32 "-%#" PRIx64, channel->attr.type,
                       (uint64_t)channel->attr.config);
}

static uint32_t add_point(struct catalog *catalog, uint32_t type)
{
    return catalog_add_point(catalog, &(struct point){.type = type});
}

static void settle_event(struct description *description, struct described_event *event)
{
    struct catalog *catalog = description->catalog;
    struct channel *channel = &event->channel;
    const struct perf_event_attr *attr = &channel->attr;
    if (attr->context_switch) {
        channel->switches = SWITCHES_AS_THEY_ARE;
        channel->switch_point = add_point(catalog, switches_add_type(catalog, SWITCHES_EVENT));
    }
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY)
        return;
    /* Without a period it is only counted, in the samples of its group's leader. */
    bool is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT && attr->sample_period;
    if (is_tracepoint && (attr->sample_type & PERF_SAMPLE_RAW))
        channel->format = map_get_pointer(&description->formats, attr->config);
    SCOPED_FREE char *name = name_of(event);
    if (is_tracepoint && !channel->format)
        catalog_warn_of_omission(catalog, "the fields of %s are not in the file", name);
    channel->gives_stacks = attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
    channel->samples = is_tracepoint ? SAMPLES_OF_TRACEPOINT : SAMPLES_OF_COUNTER;
    const char *unit = attr_is_clock(attr) ? "ns" : NULL;
    channel->point =
        add_point(catalog, is_tracepoint ? tracepoint_add_type(catalog, name, channel->format)
                                         : counter_add_type(catalog, name, unit, attr));
}

void description_settle(struct description *description)
{
    while (description->settled < description->events.count)
        settle_event(description, description->events.items[description->settled++]);
}

struct channel *description_channel(const struct description *description, struct cursor record)
{
    if (!description->events.count)
        return NULL;
    /* What perf makes up by itself, such as the mappings of a running process, has no id. */
    struct described_event *first = description->events.items[0];
    struct described_event *event = map_get_pointer(
        &description->events_by_id, record_identifier(&first->channel.attr, record));
    return &(event ? event : first)->channel;
}

const char *description_build_id(const struct description *description, const char *path)
{
    return map_get_pointer(&description->build_ids, hash_bytes(path, strlen(path)));
}

void description_free(struct description *description)
{
    VECTOR_FREE(&description->events);
    map_free(&description->events_by_id);
    map_free(&description->formats);
    map_free(&description->build_ids);
    pool_free(&description->pool);
}
