#include "source/kernel/collect/lookouts.h"

#include "arch/kernel.h"
#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"
#include "languages/python/python.h"
#include "process/chunk_cache.h"
#include "process/proc.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* It goes to the lookout's thread alone, which blocks it. Its default is to be ignored. */
#define WAKING_SIGNAL SIGURG
/* Since Linux 6.12, a thread with a shorter slice takes the CPU from one with a longer. */
#define SHORTEST_SLICE_NS (100 * NS_PER_US)
/* A thread whose stack still starts with these many of the sample's bytes has not moved on. */
#define COMPARED_BYTES 1024
/* A system call may write to the stack, so after a sample in the kernel it is enough to be prompt.
 */
#define PROMPT_NS (200 * NS_PER_US)

struct lookout {
    struct lookouts *all;
    int cpu;
    const struct perf_event_mmap_page *page;
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t position; /* in the ring, up to which it has looked */
    _Atomic uint64_t progress; /* a time; likewise */
    uint64_t seen_mappings;
    struct python_reader *reader;
    struct buffer unwrapped;
};

struct lookouts {
    struct armed *armed;
    VECTOR(struct lookout) each;
    atomic_bool have_begun, must_end;
    _Atomic uint64_t mappings; /* of Python, so far */
    _Atomic uint64_t prompt, late, missed;
    struct map channels; /* by the kernel's id; complete before any lookout starts */

    pthread_mutex_t lock; /* over `looks`, and while they begin */
    struct map looks;     /* by a hash of the sample's thread and time */
};

/* To sample switches of context would never end, since each look is one. */
static bool is_watched(const struct subscription *subscription)
{
    const struct channel *channel = &subscription->channel;
    const struct perf_event_attr *attr = &channel->attr;
    return subscription_is_open(subscription) && channel->samples == SAMPLES_OF_COUNTER &&
           channel->gives_stacks &&
           !(attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                  attr->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

static uint64_t key_of(const struct perf_record *sample)
{
    return hash_number(sample->time) ^ (uint32_t)sample->tid;
}

struct moment {
    const struct perf_record *sample;
    uint64_t sp;
    uint64_t woken_at;
};

static bool has_moved_on(const void *data)
{
    const struct moment *moment = data;
    const struct perf_record *sample = moment->sample;
    uint8_t now[COMPARED_BYTES];
    size_t size = MIN(cursor_left(&sample->stack), sizeof now);
    if (record_mode(sample) == PERF_RECORD_MISC_KERNEL &&
        moment->woken_at - sample->time < PROMPT_NS)
        size = MIN(size, sizeof(uint64_t));
    return size && (process_peek(sample->tid, moment->sp, now, size) < size ||
                    memcmp(now, sample->stack.at, size) != 0);
}

static void look_at(struct lookout *lookout, const struct channel *channel,
                    const struct perf_record *sample)
{
    struct lookouts *all = lookout->all;
    uint64_t woken_at = clock_now(), mappings = all->mappings;
    if (lookout->seen_mappings != mappings)
        python_reader_look_again(lookout->reader);
    lookout->seen_mappings = mappings;
    struct sampled_registers registers;
    arch_read_sampled_registers(channel->attr.sample_regs_user, sample->registers, false,
                                &registers);
    struct moment moment = {sample, registers.values[registers.sp], woken_at};
    struct python_thread_clues clues = {sample->pid, sample->tid,  moment.sp,
                                        0,           has_moved_on, &moment};
    struct python_stack look = {0};
    if (!python_reader_take(lookout->reader, clues, &look))
        return python_stack_free(&look);

    /* Where a thread is a moment later is as fair a sample, unless it has gone to sleep since. */
    struct proc_status status;
    if (look.is_late && (!proc_read_status(sample->tid, &status) || status.state != 'R')) {
        all->missed++;
        return python_stack_free(&look);
    }
    ++*(look.is_late ? &all->late : &all->prompt);
    pthread_mutex_lock(&all->lock);
    python_stack_delete(map_get_pointer(&all->looks, key_of(sample)));
    map_put_pointer(&all->looks, key_of(sample), memory_copy(&look, sizeof look));
    pthread_mutex_unlock(&all->lock);
}

static void consider_record(struct lookout *lookout, struct cursor bytes)
{
    const struct channel *channel =
        map_get_pointer(&lookout->all->channels, rings_record_identifier(bytes));
    struct perf_record record;
    if (!channel || !record_parse(&channel->attr, bytes, &record) ||
        record.type != PERF_RECORD_SAMPLE)
        return;
    if (record.register_abi == PERF_SAMPLE_REGS_ABI_64)
        look_at(lookout, channel, &record);
    lookout->progress = MAX(lookout->progress, record.time);
}

static uint64_t head_of(const struct lookout *lookout)
{
    return __atomic_load_n(&lookout->page->data_head, __ATOMIC_ACQUIRE);
}

/* It takes no lock and leaves the tail alone: a record stays in the ring until that wraps round. */
static void read_ring(struct lookout *lookout)
{
    const struct perf_event_mmap_page *page = lookout->page;
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    for (uint64_t head, at; (at = lookout->position) < (head = head_of(lookout));) {
        size_t offset = at & (page->data_size - 1), before_end = page->data_size - offset;
        struct perf_event_header header;
        memcpy(&header, data + offset, sizeof header);
        if (head - at > page->data_size || header.size < sizeof header || header.size > head - at) {
            lookout->position = head;
            continue;
        }
        struct cursor bytes = cursor_over(data + offset, header.size);
        if (header.size > before_end) {
            lookout->unwrapped.size = 0;
            buffer_append(&lookout->unwrapped, data + offset, before_end);
            buffer_append(&lookout->unwrapped, data, header.size - before_end);
            bytes = cursor_over(lookout->unwrapped.data, header.size);
        }
        consider_record(lookout, bytes);
        lookout->position = at + header.size;
    }
    if (head_of(lookout) - __atomic_load_n(&page->data_tail, __ATOMIC_RELAXED) >
        page->data_size / 8)
        rings_wake(lookout->all->armed->rings);
}

/* Each step may be refused, and then more samples are late. */
static void take_post(int cpu)
{
    cpu_set_t *only = CPU_ALLOC(cpu + 1);
    if (only) {
        CPU_ZERO_S(CPU_ALLOC_SIZE(cpu + 1), only);
        CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), only);
        sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), only);
        CPU_FREE(only);
    }
    /* The kernel's struct sched_attr, which only new C libraries declare. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } slice = {sizeof slice, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
               .runtime = SHORTEST_SLICE_NS};
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) != 0)
        syscall(SYS_sched_setattr, 0, &slice, 0);
}

/* An event whose descriptor is asynchronous signals each of its samples, and so do its heirs. */
static void ask_for_signals(const struct lookout *lookout)
{
    const struct armed *armed = lookout->all->armed;
    const struct cpu_list *cpus = &armed->target.cpus;
    VECTOR_EACH (each, &armed->plan.subscriptions) {
        for (size_t i = 0; is_watched(*each) && i < (*each)->descriptors.count; i++) {
            int fd = (*each)->descriptors.items[i];
            if (fd >= 0 && cpus->items[i % cpus->count] == lookout->cpu &&
                fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}) == 0 &&
                fcntl(fd, F_SETSIG, WAKING_SIGNAL) == 0)
                fcntl(fd, F_SETFL, O_ASYNC);
        }
    }
}

static void *keep_watch(void *data)
{
    struct lookout *lookout = data;
    take_post(lookout->cpu);
    lookout->reader = python_reader_new(lookout->all->armed->plan.setup->catalog);
    ask_for_signals(lookout);
    sigset_t waking;
    sigemptyset(&waking);
    sigaddset(&waking, WAKING_SIGNAL);
    while (!lookout->all->must_end) {
        read_ring(lookout);
        sigwaitinfo(&waking, NULL);
    }
    python_reader_free(lookout->reader);
    buffer_free(&lookout->unwrapped);
    return NULL;
}

static void start_all(struct lookouts *lookouts)
{
    bool see_every_record = true;
    VECTOR_EACH (each, &lookouts->armed->plan.subscriptions) {
        see_every_record &= is_watched(*each) || (*each)->delivery != DELIVERY_RECORDS;
        VECTOR_EACH (fd, &(*each)->descriptors) {
            uint64_t id;
            if (is_watched(*each) && *fd >= 0 && ioctl(*fd, PERF_EVENT_IOC_ID, &id) == 0)
                map_put_pointer(&lookouts->channels, id, &(*each)->channel);
        }
    }
    VECTOR_EACH (lookout, &lookouts->each) {
        lookout->progress = clock_now();
        lookout->position = head_of(lookout);
        struct sonde_error *error = thread_start(&lookout->thread, keep_watch, lookout);
        lookout->has_thread = !error;
        if (error)
            catalog_warn_of_omission(lookouts->armed->plan.setup->catalog,
                                     "some samples lack Python's frames: %s",
                                     sonde_error_message(error));
        see_every_record &= lookout->has_thread;
        sonde_error_free(error);
    }
    /* Otherwise each sample would wake two threads. */
    if (see_every_record)
        rings_stop_watching_events(lookouts->armed->rings);
}

void lookouts_begin(struct lookouts *lookouts)
{
    if (!lookouts || lookouts->have_begun)
        return;
    pthread_mutex_lock(&lookouts->lock);
    if (!lookouts->have_begun)
        start_all(lookouts);
    lookouts->have_begun = true;
    pthread_mutex_unlock(&lookouts->lock);
}

/* The decoder may be a second behind, reading debug information, so this goes by the name alone. */
static void see_mapping(void *data, struct cursor body)
{
    struct lookouts *lookouts = data;
    const size_t bytes_before_path = 64;
    cursor_take(&body, bytes_before_path);
    if (!python_is_named_so(cursor_string(&body)))
        return;
    lookouts->mappings++;
    lookouts_begin(lookouts);
}

struct lookouts *lookouts_new(struct armed *armed)
{
    bool is_wanted = false;
    VECTOR_EACH (each, &armed->plan.subscriptions)
        is_wanted |= is_watched(*each);
    if (!is_wanted || armed->target.system_wide ||
        armed->plan.setup->catalog->view == SONDE_FRAMES_NATIVE)
        return NULL;
    struct lookouts *lookouts = NEW(struct lookouts);
    lookouts->armed = armed;
    pthread_mutex_init(&lookouts->lock, NULL);
    VECTOR_EACH (cpu, &armed->target.cpus)
        VECTOR_PUSH(&lookouts->each,
                    (struct lookout){lookouts, *cpu, .page = rings_event_page(armed->rings, *cpu)});
    rings_watch_mappings(armed->rings, see_mapping, lookouts);
    return lookouts;
}

void lookouts_free(struct lookouts *lookouts)
{
    if (!lookouts)
        return;
    rings_watch_mappings(lookouts->armed->rings, NULL, NULL);
    lookouts->must_end = true;
    VECTOR_EACH (lookout, &lookouts->each) {
        if (!lookout->has_thread)
            continue;
        pthread_kill(lookout->thread, WAKING_SIGNAL);
        pthread_join(lookout->thread, NULL);
    }
    MAP_EACH (entry, &lookouts->looks)
        python_stack_delete(map_value_pointer(entry->value));
    map_free(&lookouts->looks);
    map_free(&lookouts->channels);
    VECTOR_FREE(&lookouts->each);
    pthread_mutex_destroy(&lookouts->lock);
    free(lookouts);
}

uint64_t lookouts_progress(struct lookouts *lookouts)
{
    uint64_t progress = UINT64_MAX;
    if (!lookouts || !lookouts->have_begun)
        return progress;
    VECTOR_EACH (lookout, &lookouts->each) {
        if (!lookout->has_thread || lookout->position >= head_of(lookout))
            continue;
        progress = MIN(progress, lookout->progress);
        /* Records of other events come without a signal. */
        pthread_kill(lookout->thread, WAKING_SIGNAL);
    }
    return progress;
}

struct python_stack *lookouts_take(struct lookouts *lookouts, const struct perf_record *sample)
{
    if (!lookouts || !lookouts->have_begun)
        return NULL;
    pthread_mutex_lock(&lookouts->lock);
    struct python_stack *look = map_value_pointer(map_remove(&lookouts->looks, key_of(sample)));
    pthread_mutex_unlock(&lookouts->lock);
    return look;
}

void lookouts_warn(struct lookouts *lookouts)
{
    /* Each such sample is marked by itself, so a few need no warning. */
    const uint64_t share_worth_telling = 50;
    if (!lookouts)
        return;
    uint64_t late = lookouts->late, missed = lookouts->missed;
    uint64_t all = lookouts->prompt + late + missed;
    if ((late + missed) * share_worth_telling > all)
        catalog_warn(lookouts->armed->plan.setup->catalog,
                     "for %s of %s samples of Python, the thread ran on before sonde could look: "
                     "%s have its Python frames of a moment later, and %s only native frames",
                     units_count(late + missed).text, units_count(all).text, units_count(late).text,
                     units_count(missed).text);
}
