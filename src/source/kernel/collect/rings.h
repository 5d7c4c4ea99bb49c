/*
 * The rings that the kernel writes records to. A thread of their own empties them into a queue, so
 * that nothing is lost while the reader loads debug information or waits for a disk.
 */
#ifndef SOURCE_KERNEL_COLLECT_RINGS_H
#define SOURCE_KERNEL_COLLECT_RINGS_H

#include "source/kernel/decode/queue.h"
#include "source/kernel/system/settings.h"

struct rings;

/* Each CPU has one of each, so that a flood of samples cannot crowd out a mapping. */
enum ring_kind {
    RING_EVENTS,
    RING_SIDE_BAND,
    RING_KIND_COUNT,
};

/* They come out smaller than `wanted_size` if the limit on locked memory demands it. */
struct sonde_error *rings_open(const struct cpu_list *cpus, size_t wanted_size, struct rings **out);
void rings_close(struct rings *rings);

size_t rings_size(const struct rings *rings);

/* Sends the records of a descriptor, open on `cpu`, to that CPU's ring. From any thread. */
struct sonde_error *rings_connect(struct rings *rings, enum ring_kind kind, int cpu, int fd,
                                  struct channel *channel);

/* Queues records from elsewhere, and says whether it has left none for want of room. */
typedef bool ring_feed(void *data, struct record_queue *queue, size_t most_queued_bytes);

/* Has `feed` called at each drain, and every few milliseconds, until the rings are closed. */
void rings_add_feed(struct rings *rings, ring_feed *feed, void *data);

/* From now on, records of events wake the thread that drains only through rings_wake. */
void rings_stop_watching_events(struct rings *rings);
void rings_wake(struct rings *rings);

/* Which event wrote a record of these rings. */
uint64_t rings_record_identifier(struct cursor bytes);

/* The ring of a CPU's events, for one who only looks at it. */
const struct perf_event_mmap_page *rings_event_page(const struct rings *rings, int cpu);

/* Has `watcher` called, from any thread, with the body of each record of a mapping as it is queued.
 */
typedef void mapping_watcher(void *data, struct cursor body);
void rings_watch_mappings(struct rings *rings, mapping_watcher *watcher, void *data);

/* NULL if no event with this id is connected. */
struct channel *rings_channel(struct rings *rings, uint64_t id);

/* Queues what the rings hold now. False if the queue is full, and some was left in them. */
bool rings_drain(struct rings *rings);

/* Whether one has had no record since it was full. The next would have told of any loss. */
bool rings_were_full(struct rings *rings);

/* Up to `room` records no later than `limit`, in time order, which the caller frees. */
size_t rings_take(struct rings *rings, uint64_t limit, struct queued_record **out, size_t room);

#endif
