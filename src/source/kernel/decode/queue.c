#include "source/kernel/decode/queue.h"

static bool comes_before(const struct queue_entry *left, const struct queue_entry *right)
{
    return left->time != right->time ? left->time < right->time : left->arrival < right->arrival;
}

static struct queued_record *copy_record(struct cursor bytes, const struct perf_record *parsed)
{
    size_t gap = cursor_left(&parsed->stack_gap), used = cursor_left(&parsed->stack);
    /* A copy of no bytes is written in another way, so it keeps one word. */
    size_t kept = used ? 0 : MIN(gap, sizeof(uint64_t));
    size_t size = cursor_left(&bytes) - (gap - kept);
    struct queued_record *copy = memory_resize(NULL, sizeof *copy + size, 1);
    copy->size = size;
    if (!gap) {
        memcpy(copy->bytes, bytes.at, size);
        return copy;
    }
    size_t stack_start = (size_t)(parsed->stack_gap.at - bytes.at) - used;
    uint64_t room = used + kept;
    memcpy(copy->bytes, bytes.at, stack_start + room);
    memcpy(copy->bytes + stack_start - sizeof room, &room, sizeof room);
    memcpy(copy->bytes + stack_start + room, parsed->stack_gap.end, size - stack_start - room);
    return copy;
}

void queue_add(struct record_queue *queue, struct channel *channel, struct cursor bytes,
               const struct perf_record *parsed)
{
    struct queue_entry entry = {parsed->time, queue->arrivals++, copy_record(bytes, parsed)};
    entry.record->channel = channel;
    queue->bytes += entry.record->size;

    VECTOR_PUSH(&queue->heap, entry);
    struct queue_entry *heap = queue->heap.items;
    size_t place = queue->heap.count - 1;
    for (; place && comes_before(&entry, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = entry;
}

struct queued_record *queue_take(struct record_queue *queue, uint64_t limit)
{
    struct queue_entry *heap = queue->heap.items;
    if (!queue->heap.count || heap[0].time > limit)
        return NULL;
    struct queued_record *earliest = heap[0].record;
    queue->bytes -= earliest->size;

    size_t count = --queue->heap.count, place = 0;
    struct queue_entry moved = heap[count];
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &moved))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
    return earliest;
}

void queue_free(struct record_queue *queue)
{
    VECTOR_EACH (entry, &queue->heap)
        free(entry->record);
    VECTOR_FREE(&queue->heap);
    queue->bytes = 0;
}
