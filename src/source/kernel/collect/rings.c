#include "source/kernel/collect/rings.h"

#include "base/map.h"
#include "base/thread.h"
#include "source/kernel/features/features.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define LARGEST_SIDE_BAND ((size_t)256 << 10)
#define SMALLEST_RING ((size_t)16 << 10)
/* Beyond this the rings are left to overflow, and the kernel counts what it drops. */
#define MOST_QUEUED_BYTES ((size_t)512 << 20)
#define POLL_MS 5
#define DRAINER_NICENESS (-10)

struct ring {
    int cpu;
    enum ring_kind kind;
    int fd;
    struct perf_event_mmap_page *page; /* the data follows it */
    bool was_full;                     /* when it last had records */
};

struct rings {
    VECTOR(struct ring) rings; /* for each CPU in turn, one of each kind */
    size_t size;
    int epoll;
    int wake;
    atomic_bool is_closing;
    pthread_t drainer;
    bool has_drainer;

    pthread_mutex_t lock; /* over the rest, and the rings' tails */
    struct map channels;  /* by the kernel's id */
    struct record_queue queue;
    _Atomic(ring_feed *) feed;
    void *feed_data;
    mapping_watcher *watcher;
    void *watcher_data;
    uint8_t unwrapped[UINT16_MAX];
};

uint64_t rings_record_identifier(struct cursor bytes)
{
    static const struct perf_event_attr shared = {.sample_type = PERF_SAMPLE_IDENTIFIER,
                                                  .sample_id_all = 1};
    return record_identifier(&shared, bytes);
}

static void queue_record(struct rings *rings, struct cursor bytes)
{
    struct channel *channel = map_get_pointer(&rings->channels, rings_record_identifier(bytes));
    struct perf_record record;
    if (!channel || !record_parse(&channel->attr, bytes, &record))
        return;
    if (record.type == PERF_RECORD_MMAP2 && rings->watcher)
        rings->watcher(rings->watcher_data, record.body);
    if (record.type != PERF_RECORD_SAMPLE || !channel->ignored_pid ||
        record.pid != channel->ignored_pid)
        queue_add(&rings->queue, channel, bytes, &record);
}

static void drain_ring(struct rings *rings, struct ring *ring)
{
    struct perf_event_mmap_page *page = ring->page;
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
    uint64_t room = page->data_size - (head - tail);
    ring->was_full &= tail == head;
    while (tail < head) {
        size_t offset = tail & (page->data_size - 1), before_end = page->data_size - offset;
        struct perf_event_header header;
        memcpy(&header, data + offset, sizeof header);
        ring->was_full |= header.size >= room;
        const uint8_t *bytes = data + offset;
        if (header.size > before_end) {
            memcpy(rings->unwrapped, bytes, before_end);
            memcpy(rings->unwrapped + before_end, data, header.size - before_end);
            bytes = rings->unwrapped;
        }
        queue_record(rings, cursor_over(bytes, header.size));
        tail += MAX(header.size, sizeof header);
        __atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
    }
}

bool rings_drain(struct rings *rings)
{
    pthread_mutex_lock(&rings->lock);
    bool has_room = rings->queue.bytes < MOST_QUEUED_BYTES;
    VECTOR_EACH (ring, &rings->rings) {
        if (has_room || ring->kind == RING_SIDE_BAND)
            drain_ring(rings, ring);
    }
    if (rings->feed)
        has_room &= rings->feed(rings->feed_data, &rings->queue, MOST_QUEUED_BYTES);
    pthread_mutex_unlock(&rings->lock);
    return has_room;
}

void rings_add_feed(struct rings *rings, ring_feed *feed, void *data)
{
    rings->feed_data = data;
    rings->feed = feed;
    eventfd_write(rings->wake, 1);
}

void rings_watch_mappings(struct rings *rings, mapping_watcher *watcher, void *data)
{
    pthread_mutex_lock(&rings->lock);
    rings->watcher = watcher;
    rings->watcher_data = data;
    pthread_mutex_unlock(&rings->lock);
}

const struct perf_event_mmap_page *rings_event_page(const struct rings *rings, int cpu)
{
    VECTOR_EACH (ring, &rings->rings)
        if (ring->cpu == cpu && ring->kind == RING_EVENTS)
            return ring->page;
    return NULL;
}

void rings_stop_watching_events(struct rings *rings)
{
    VECTOR_EACH (ring, &rings->rings)
        if (ring->kind == RING_EVENTS)
            epoll_ctl(rings->epoll, EPOLL_CTL_DEL, ring->fd, NULL);
}

void rings_wake(struct rings *rings)
{
    eventfd_write(rings->wake, 1);
}

bool rings_were_full(struct rings *rings)
{
    bool any = false;
    pthread_mutex_lock(&rings->lock);
    VECTOR_EACH (ring, &rings->rings)
        any |= ring->was_full;
    pthread_mutex_unlock(&rings->lock);
    return any;
}

size_t rings_take(struct rings *rings, uint64_t limit, struct queued_record **out, size_t room)
{
    pthread_mutex_lock(&rings->lock);
    size_t count = 0;
    while (count < room && (out[count] = queue_take(&rings->queue, limit)))
        count++;
    pthread_mutex_unlock(&rings->lock);
    return count;
}

static void *run_drainer(void *data)
{
    struct rings *rings = data;
    /* Only a privileged user gets this; it spares losses on a busy machine. */
    (void)setpriority(PRIO_PROCESS, (id_t)gettid(), DRAINER_NICENESS);
    for (int timeout = -1;; timeout = rings_drain(rings) && !rings->feed ? -1 : POLL_MS) {
        struct epoll_event ready;
        epoll_wait(rings->epoll, &ready, 1, timeout);
        if (rings->is_closing)
            return NULL;
    }
}

static bool watch(const struct rings *rings, int fd)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET, .data.fd = fd};
    return epoll_ctl(rings->epoll, EPOLL_CTL_ADD, fd, &interest) == 0;
}

static struct sonde_error *start_drainer(struct rings *rings)
{
    rings->epoll = epoll_create1(EPOLL_CLOEXEC);
    rings->wake = eventfd(0, EFD_CLOEXEC);
    bool watching = watch(rings, rings->wake);
    VECTOR_EACH (ring, &rings->rings)
        watching = watching && watch(rings, ring->fd);
    if (!watching)
        return error_from_errno("cannot wait for the kernel's rings");

    TRY(thread_start(&rings->drainer, run_drainer, rings));
    rings->has_drainer = true;
    return NULL;
}

/* A ring belongs to an idle event on ourselves, so that it does not depend on any task's life. */
static bool map_ring(struct rings *rings, int cpu, enum ring_kind kind)
{
    size_t size = kind == RING_EVENTS ? rings->size : MIN(rings->size / 2, LARGEST_SIDE_BAND);
    struct perf_event_attr attr = idle_event();
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(size / 8);
    SCOPED_FD int fd = perf_event_open(&attr, 0, cpu, -1, 0);
    if (fd < 0)
        return false;
    void *page =
        mmap(NULL, size + (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return false;
    VECTOR_PUSH(&rings->rings, (struct ring){cpu, kind, take_fd(&fd), page, false});
    return true;
}

static void unmap_rings(struct rings *rings)
{
    VECTOR_EACH (ring, &rings->rings) {
        munmap(ring->page, ring->page->data_offset + ring->page->data_size);
        close(ring->fd);
    }
    rings->rings.count = 0;
}

static bool map_rings(struct rings *rings, const struct cpu_list *cpus)
{
    VECTOR_EACH (cpu, cpus) {
        if (!map_ring(rings, *cpu, RING_EVENTS) || !map_ring(rings, *cpu, RING_SIDE_BAND))
            return false;
    }
    return true;
}

static struct sonde_error *map_largest_rings(struct rings *rings, const struct cpu_list *cpus)
{
    while (!map_rings(rings, cpus)) {
        if (errno != EPERM && errno != ENOMEM)
            return error_from_errno("cannot make a ring for the kernel's events");
        unmap_rings(rings);
        rings->size /= 2;
        if (rings->size < MAX(SMALLEST_RING, 2 * (size_t)getpagesize()))
            return error_hint(error_new("this user may lock too little memory for kernel events"),
                              MORE_LOCKED_MEMORY);
    }
    return NULL;
}

struct sonde_error *rings_open(const struct cpu_list *cpus, size_t wanted_size, struct rings **out)
{
    struct rings *rings = NEW(struct rings);
    rings->epoll = rings->wake = -1;
    rings->size = wanted_size;
    pthread_mutex_init(&rings->lock, NULL);
    struct sonde_error *error = map_largest_rings(rings, cpus);
    if (!error)
        error = start_drainer(rings);
    if (error)
        rings_close(rings);
    else
        *out = rings;
    return error;
}

void rings_close(struct rings *rings)
{
    if (!rings)
        return;
    if (rings->has_drainer) {
        rings->is_closing = true;
        eventfd_write(rings->wake, 1);
        pthread_join(rings->drainer, NULL);
    }
    cleanup_fd(&rings->epoll);
    cleanup_fd(&rings->wake);
    unmap_rings(rings);
    VECTOR_FREE(&rings->rings);
    map_free(&rings->channels);
    queue_free(&rings->queue);
    pthread_mutex_destroy(&rings->lock);
    free(rings);
}

size_t rings_size(const struct rings *rings)
{
    return rings->size;
}

struct channel *rings_channel(struct rings *rings, uint64_t id)
{
    pthread_mutex_lock(&rings->lock);
    struct channel *channel = map_get_pointer(&rings->channels, id);
    pthread_mutex_unlock(&rings->lock);
    return channel;
}

struct sonde_error *rings_connect(struct rings *rings, enum ring_kind kind, int cpu, int fd,
                                  struct channel *channel)
{
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
        return error_from_errno("cannot identify an event");
    pthread_mutex_lock(&rings->lock);
    map_put_pointer(&rings->channels, id, channel);
    pthread_mutex_unlock(&rings->lock);
    VECTOR_EACH (ring, &rings->rings) {
        if (ring->cpu == cpu && ring->kind == kind &&
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
            return error_from_errno("cannot connect an event to the ring of CPU %d", cpu);
    }
    return NULL;
}
