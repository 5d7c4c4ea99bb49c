#include "source/kernel/graph/buffers.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>

#define LARGEST_PAGE ((size_t)512 << 10)
/* A page begins with a time, and a word with its size and these flags. */
#define PAGE_FOLLOWS_GAP (1U << 31)
#define PAGE_SIZE_MASK ((1U << 30) - 1)
/* An item of a page begins with its type, and the time since the item before. */
#define TYPE_BITS 5
#define DELTA_BITS 27
#define ABSOLUTE_TIME_BITS 59

/* The types between the first two give a record's size in words. */
enum item_type {
    ITEM_LONG_RECORD = 0,
    ITEM_PADDING = 29,
    ITEM_LONG_DELTA = 30,
    ITEM_ABSOLUTE_TIME = 31,
};

/* Where a kind of record has its fields, which differs between kernels. */
struct layout {
    uint64_t id;
    const struct tracepoint_field *address, *depth, *too_deep;
};

struct cpu_buffer {
    int cpu;
    int fd;
    uint64_t time; /* of the last item read */
};

struct graph_buffers {
    const struct tracer *tracer;
    VECTOR(struct cpu_buffer) cpus;
    struct pool pool;
    struct layout entry, exit;
    _Atomic uint64_t foreign; /* records of other kinds */
    atomic_bool has_failed;
    uint8_t page[LARGEST_PAGE];
};

static struct sonde_error *read_layout(struct graph_buffers *buffers, const char *name,
                                       struct layout *out)
{
    SCOPED_FREE char *text =
        setting_text("%s/events/ftrace/%s/format", buffers->tracer->root, name);
    const struct tracepoint_format *format =
        text ? tracepoint_parse(&buffers->pool, "ftrace", text) : NULL;
    if (format)
        *out = (struct layout){format->id, tracepoint_field_named(format, "func"),
                               tracepoint_field_named(format, "depth"),
                               tracepoint_field_named(format, "overrun")};
    if (!out->address || !out->depth)
        return error_new("cannot understand the format of ftrace:%s", name);
    return NULL;
}

struct sonde_error *graph_buffers_open(const struct tracer *tracer, const struct cpu_list *cpus,
                                       struct graph_buffers **out)
{
    struct graph_buffers *buffers = *out = NEW(struct graph_buffers);
    buffers->tracer = tracer;
    TRY(read_layout(buffers, "funcgraph_entry", &buffers->entry));
    TRY(read_layout(buffers, "funcgraph_exit", &buffers->exit));
    VECTOR_EACH (cpu, cpus) {
        SCOPED_FREE char *path =
            text_format("%s/per_cpu/cpu%d/trace_pipe_raw", tracer->folder, *cpu);
        int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
            return error_from_errno("cannot open ftrace's buffer of CPU %d", *cpu);
        VECTOR_PUSH(&buffers->cpus, (struct cpu_buffer){.cpu = *cpu, .fd = fd});
    }
    return NULL;
}

void graph_buffers_close(struct graph_buffers *buffers)
{
    if (!buffers)
        return;
    VECTOR_EACH (each, &buffers->cpus)
        close(each->fd);
    VECTOR_FREE(&buffers->cpus);
    pool_free(&buffers->pool);
    free(buffers);
}

static void enqueue(struct record_queue *queue, const struct cpu_buffer *from,
                    struct graph_record record)
{
    record.time = from->time;
    record.cpu = (uint16_t)from->cpu;
    queue_add(queue, NULL, cursor_over(&record, sizeof record),
              &(struct perf_record){.time = record.time});
}

static void add_record(struct graph_buffers *buffers, const struct cpu_buffer *from,
                       struct cursor raw, struct record_queue *queue)
{
    struct cursor common = raw;
    uint16_t id = (uint16_t)cursor_u32(&common);
    const struct layout *layout = id == buffers->entry.id ? &buffers->entry : &buffers->exit;
    if (id != layout->id) {
        buffers->foreign++;
        return;
    }
    enqueue(queue, from,
            (struct graph_record){
                .address = tracepoint_number(layout->address, raw),
                .tid = (int32_t)cursor_u32(&common),
                .too_deep = (uint32_t)tracepoint_number(layout->too_deep, raw),
                .depth = (uint16_t)tracepoint_number(layout->depth, raw),
                .kind = layout == &buffers->entry ? GRAPH_ENTRY : GRAPH_EXIT,
            });
}

static void add_page(struct graph_buffers *buffers, struct cpu_buffer *from, struct cursor page,
                     struct record_queue *queue)
{
    uint64_t start = cursor_u64(&page), commit = cursor_u64(&page);
    if (commit & PAGE_FOLLOWS_GAP)
        enqueue(queue, from, (struct graph_record){.kind = GRAPH_GAP});
    from->time = start;
    if (commit & PAGE_FOLLOWS_GAP)
        enqueue(queue, from, (struct graph_record){.kind = GRAPH_GAP});

    struct cursor items = cursor_part(&page, commit & PAGE_SIZE_MASK);
    while (cursor_left(&items)) {
        uint32_t header = cursor_u32(&items), type = header % (1U << TYPE_BITS);
        uint64_t delta = header >> TYPE_BITS;
        if (type == ITEM_PADDING && !delta)
            break;
        bool is_short_record = type != ITEM_LONG_RECORD && type < ITEM_PADDING;
        uint64_t word = is_short_record ? 0 : cursor_u32(&items);
        if (type == ITEM_LONG_DELTA) {
            from->time += word << DELTA_BITS | delta;
        } else if (type == ITEM_ABSOLUTE_TIME) {
            from->time =
                start >> ABSOLUTE_TIME_BITS << ABSOLUTE_TIME_BITS | word << DELTA_BITS | delta;
        } else {
            struct cursor raw =
                cursor_part(&items, is_short_record ? type * sizeof header : word - sizeof header);
            if (type == ITEM_PADDING || raw.failed)
                continue;
            from->time += delta;
            add_record(buffers, from, raw, queue);
        }
    }
    if (items.failed)
        buffers->has_failed = true;
}

bool graph_buffers_drain(void *data, struct record_queue *queue, size_t most_queued_bytes)
{
    struct graph_buffers *buffers = data;
    uint64_t now = clock_now();
    VECTOR_EACH (each, &buffers->cpus) {
        /* A CPU may write faster than this reads, and the others must have their turn. */
        while (each->time <= now) {
            if (queue->bytes >= most_queued_bytes)
                return false;
            ssize_t size = TEMP_FAILURE_RETRY(read(each->fd, buffers->page, sizeof buffers->page));
            if (size < 0 && errno != EAGAIN)
                buffers->has_failed = true;
            if (size <= 0)
                break;
            add_page(buffers, each, cursor_over(buffers->page, (size_t)size), queue);
        }
    }
    return true;
}

uint64_t graph_buffers_lost(const struct graph_buffers *buffers)
{
    static const char *const keys[] = {"\noverrun:", "\ncommit overrun:", "\ndropped events:"};
    uint64_t lost = 0;
    VECTOR_EACH (each, &buffers->cpus) {
        SCOPED_FREE char *stats =
            setting_text("%s/per_cpu/cpu%d/stats", buffers->tracer->folder, each->cpu);
        for (size_t i = 0; stats && i < COUNT_OF(keys); i++) {
            const char *found = strstr(stats, keys[i]);
            lost += found ? strtoull(found + strlen(keys[i]), NULL, 10) : 0;
        }
    }
    return lost;
}

void graph_buffers_report(const struct graph_buffers *buffers, struct catalog *catalog)
{
    if (buffers->has_failed)
        catalog_warn_of_omission(catalog, "some of ftrace's records could not be read");
    if (buffers->foreign)
        catalog_warn(catalog,
                     "another tool wrote %" PRIu64 " records to ftrace during the run, which "
                     "sonde has read and dropped",
                     (uint64_t)buffers->foreign);
}
