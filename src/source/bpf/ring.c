/* The actions that programs send: they are queued as they come, and then given to the machine. */
#include "source/bpf/state.h"

#include <bpf/libbpf.h>

enum {
    WORD = sizeof(uint64_t),
    LONGEST_QUEUE = 1 << 20, /* in words; the rest waits in the ring, so that a flood ends a poll */
};

static void pack_joined(const char *text, const char *end, word_vector *out)
{
    for (size_t length; text < end; text += length + 1)
        ebpf_pack_text(text, length = strnlen(text, (size_t)(end - text)), out);
}

static int take_record(void *data, void *bytes, size_t size)
{
    struct ebpf_tracer *tracer = data;
    const struct ebpf_record *record = bytes;
    const struct script_action *action = script_action(tracer->script, record->action);
    const uint64_t *flat = record->words;
    if (!action) {
        ebpf_learn_stack(tracer, flat[0], (pid_t)flat[1], flat + 2,
                         (size - sizeof *record) / WORD - 2);
        return 0;
    }
    word_vector *queue = &tracer->records;
    const size_t start = queue->count;
    VECTOR_EXTEND(queue, start + 1 + KERNEL_ACTION_HEAD);
    memcpy(queue->items + start + 1, record, sizeof *record);
    if (action->kind == ACTION_JOIN)
        pack_joined((const char *)flat, (const char *)bytes + size, queue);
    else
        ebpf_pack(action->arguments, &flat, queue);
    queue->items[start] = queue->count - start - 1;
    return queue->count > tracer->most_queued ? -1 : 0;
}

struct sonde_error *ebpf_map_ring(struct ebpf_tracer *tracer)
{
    libbpf_set_print(NULL);
    tracer->ring = ring_buffer__new(tracer->ring_fd, take_record, tracer, NULL);
    return tracer->ring ? NULL : error_from_errno("cannot map the kernel's ring");
}

bool ebpf_read_ring(struct ebpf_tracer *tracer)
{
    tracer->polls++;
    tracer->most_queued =
        tracer->records.count + (tracer->is_started ? LONGEST_QUEUE : SIZE_MAX / 2);
    return tracer->ring && ring_buffer__consume(tracer->ring) != 0;
}

/* Maps are gathered once for all the records in hand, so that print and then clear lose nothing. */
static void serve_record(struct ebpf_tracer *tracer, size_t at)
{
    struct machine *machine = tracer->machine;
    const uint32_t action = (uint32_t)tracer->records.items[at + 2];
    const struct script_map *map = script_action(tracer->script, action)->map;
    if (map && map->is_cached && at >= tracer->gathered_records) {
        script_source_gather(tracer->source);
        tracer->gathered_records = tracer->records.count;
    }
    if (map)
        machine_lock(machine, map->number);
    const uint64_t *words = tracer->records.items + at;
    machine_act(machine, action, words + 1 + KERNEL_ACTION_HEAD, *words - KERNEL_ACTION_HEAD);
    if (map)
        machine_unlock(machine, map->number);
}

void ebpf_serve(struct ebpf_tracer *tracer, uint64_t time)
{
    word_vector *queue = &tracer->records;
    size_t at = 0;
    /* Serving may read more of them. Those are left, or a busy probe would keep this going. */
    for (const size_t end = queue->count; at < end && queue->items[at + 1] <= time;
         at += 1 + queue->items[at]) {
        while (script_source_serve_hit(tracer->source, queue->items[at + 1]))
            continue;
        serve_record(tracer, at);
    }
    if (!at)
        return;
    queue->count -= at;
    memmove(queue->items, queue->items + at, queue->count * WORD);
    tracer->gathered_records -= MIN(at, tracer->gathered_records);
}
