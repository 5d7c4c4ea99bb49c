#include "source/kernel/decode/decoder.h"

#include "source/kernel/decode/stubs.h"
#include "target/borrowed_stack.h"
#include "target/stub_log.h"
#include "unwind/namer.h"

#define BUILD_ID_ROOM 20

void perf_decoder_init(struct perf_decoder *decoder, struct catalog *catalog, bool live)
{
    *decoder = (struct perf_decoder){0};
    tasks_init(&decoder->tasks, catalog, live);
    decoder->tasks.namer->clock = &decoder->floor;
    decoder->places.tasks = &decoder->tasks;
    decoder->fields.symbols = decoder->places.kernel = kernel_symbols_new(catalog);
}

void perf_decoder_free(struct perf_decoder *decoder)
{
    kernel_symbols_free(decoder->places.kernel);
    field_context_free(&decoder->fields);
    places_free(&decoder->places);
    tasks_free(&decoder->tasks);
    map_free(&decoder->member_counts);
    undecided_free(&decoder->undecided);
    VECTOR_FREE(&decoder->events);
    buffer_free(&decoder->payloads);
}

/* Until the batch is given, `payload_size` is where the payload starts: the buffer may move. */
struct event *perf_decoder_emit(struct perf_decoder *decoder, struct seen_thread *thread,
                                int32_t cpu, uint32_t point, enum event_kind kind)
{
    VECTOR_PUSH(&decoder->events,
                (struct event){
                    .time = decoder->floor,
                    .payload_size = (uint32_t)decoder->payloads.size,
                    .point = point,
                    .context = tasks_context(&decoder->tasks, thread),
                    .cpu = (int16_t)(cpu >= 0 && cpu <= INT16_MAX ? cpu : EVENT_NO_CPU),
                    .kind = (uint8_t)kind,
                });
    return VECTOR_LAST(&decoder->events);
}

void perf_decoder_give(struct perf_decoder *decoder, struct batch *out)
{
    size_t end = decoder->payloads.size;
    for (size_t i = decoder->events.count; i-- > 0;) {
        struct event *event = &decoder->events.items[i];
        size_t start = event->payload_size;
        event->payload = start < end ? decoder->payloads.data + start : NULL;
        event->payload_size = (uint32_t)(end - start);
        end = start;
    }
    out->events = decoder->events.items;
    out->event_count = decoder->events.count;
    decoder->events.count = decoder->payloads.size = 0;
}

static uint32_t type_of(const struct perf_decoder *decoder, uint32_t point)
{
    return catalog_point(decoder->tasks.catalog, point)->type;
}

uint32_t perf_decoder_stack(struct perf_decoder *decoder, const struct channel *channel,
                            const struct sample *sample)
{
    return channel->gives_stacks ? places_stack(&decoder->places, sample) : 0;
}

static void add_counter_sample(struct perf_decoder *decoder, const struct channel *channel,
                               struct seen_thread *thread, const struct sample *sample,
                               uint64_t period, uint32_t stack)
{
    const struct perf_record *record = sample->record;
    uint32_t point = places_point(&decoder->places, sample, type_of(decoder, channel->point));
    struct event *event = perf_decoder_emit(decoder, thread, record->cpu, point, EVENT_SAMPLE);
    event->value = period;
    event->frame = places_frame(&decoder->places, sample);
    event->stack = stack;
    if (stack && sample->is_on_our_stack && !sample->has_no_place && decoder->stubs->lends_stacks)
        event->flags = EVENT_LACKS_CALLERS;
    if (channel->attr.sample_type & PERF_SAMPLE_ADDR)
        value_write_number(&decoder->payloads, VALUE_HEX, record->address);
}

/* What a member of a group has counted since the sample before. */
static uint64_t count_since(struct perf_decoder *decoder, uint64_t key, uint64_t count)
{
    uint64_t before = map_get(&decoder->member_counts, key);
    if (count)
        map_put(&decoder->member_counts, key, count);
    /* A smaller count is that of a new thread with the id of an old one. */
    return count >= before ? count - before : count;
}

/* With :S a group's leader is sampled, and each sample has the count of every member. */
static void add_group_samples(struct perf_decoder *decoder, const struct channel *leader,
                              struct seen_thread *thread, const struct sample *sample)
{
    uint64_t format = leader->attr.read_format;
    uint32_t stack = perf_decoder_stack(decoder, leader, sample);
    struct cursor members = record_group_members(format, sample->record->counts);
    while (cursor_left(&members)) {
        struct group_member member = record_next_member(format, &members);
        const struct channel *channel = decoder->find_channel(decoder->owner, member.id);
        /* The threads that inherit an event share its id, and each has a count of its own. */
        uint64_t key = member.id ^ (leader->attr.inherit ? (uint64_t)thread->tid << 40 : 0);
        uint64_t period = count_since(decoder, key, member.count);
        if (period && channel && channel->samples == SAMPLES_OF_COUNTER)
            add_counter_sample(decoder, channel, thread, sample, period, stack);
    }
}

static void add_tracepoint_hit(struct perf_decoder *decoder, const struct channel *channel,
                               struct seen_thread *thread, const struct sample *sample)
{
    const struct perf_record *record = sample->record;
    struct event *event =
        perf_decoder_emit(decoder, thread, record->cpu, channel->point, EVENT_POINT);
    event->stack = perf_decoder_stack(decoder, channel, sample);
    decoder->fields.narrow = record->register_abi == PERF_SAMPLE_REGS_ABI_32;
    if (channel->format)
        tracepoint_write_fields(channel->format, record->raw, &decoder->fields, &decoder->payloads);
}

static bool is_ours(const struct perf_decoder *decoder, const struct channel *channel,
                    const struct perf_record *record, enum code_owner owner)
{
    if (owner == CODE_OF_SETUP && channel->samples == SAMPLES_OF_COUNTER)
        return true;
    if (channel->cause == CAUSE_ANYTHING || tracepoint_was_in_interrupt(record->raw))
        return false;
    if (decoder->quiet_pid && record->pid == decoder->quiet_pid)
        return channel->samples != SAMPLES_OF_COUNTER;
    /* After a system call of the program's, the next instruction may well be a hook's. */
    return owner >= CODE_OF_RUNTIME || (owner == CODE_OF_HOOK && channel->cause == CAUSE_FAULT);
}

static void drop_look(struct python_stack **look)
{
    python_stack_delete(*look);
}

static void add_sample(struct perf_decoder *decoder, struct channel *channel,
                       const struct perf_record *record)
{
    if (channel->samples == SAMPLES_OF_FREES)
        return decoder->heap->take_free(decoder, channel, record);
    struct seen_thread *thread =
        tasks_thread(&decoder->tasks, record->pid, record->tid, record->cpu);
    SCOPED(drop_look)
    struct python_stack *python =
        decoder->take_look ? decoder->take_look(decoder->look_data, record) : NULL;
    struct sample sample = {.record = record,
                            .process = thread->process,
                            .python = python,
                            .ip = record->ip,
                            .stack = record->stack};
    sample.has_registers =
        record->register_abi != PERF_SAMPLE_REGS_ABI_NONE && !decoder->foreign_registers;
    if (sample.has_registers)
        arch_read_sampled_registers(channel->attr.sample_regs_user, record->registers,
                                    record->register_abi == PERF_SAMPLE_REGS_ABI_32,
                                    &sample.registers);
    bool ours = is_ours(decoder, channel, record, sample_leave_stubs(&sample));
    if (channel->samples == SAMPLES_OF_ALLOCATIONS)
        return decoder->heap->take_allocation(decoder, channel, thread, &sample, ours);
    if (ours)
        return;

    bool has_group = channel_reads_group(channel);
    if (channel->probe)
        decoder->probes->hit(decoder, channel, thread, &sample);
    else if (channel->tallies)
        channel->tally += record->period;
    else if (channel->samples == SAMPLES_OF_COUNTER && !has_group)
        add_counter_sample(decoder, channel, thread, &sample, record->period,
                           perf_decoder_stack(decoder, channel, &sample));
    else if (channel->samples == SAMPLES_OF_TRACEPOINT)
        add_tracepoint_hit(decoder, channel, thread, &sample);
    else if (channel->samples == SAMPLES_FOR_SWITCHES)
        thread->lent_stack = perf_decoder_stack(decoder, channel, &sample);
    if (has_group)
        add_group_samples(decoder, channel, thread, &sample);
}

uint32_t counter_add_type(struct catalog *catalog, const char *name, const char *unit,
                          const struct perf_event_attr *attr)
{
    static const char *const names[] = {"addr"};
    return catalog_add_type(
        catalog, &(struct event_type){.name = name,
                                      .unit = unit,
                                      .field_names = names,
                                      .field_count = !!(attr->sample_type & PERF_SAMPLE_ADDR),
                                      .role = ROLE_COUNTER});
}

uint32_t switches_add_type(struct catalog *catalog, const char *name)
{
    static const char *const names[] = {"out", "preempted"};
    return catalog_add_type(catalog, &(struct event_type){.name = name,
                                                          .field_names = names,
                                                          .field_count = COUNT_OF(names),
                                                          .role = ROLE_SWITCH});
}

static void count_switch(struct perf_decoder *decoder, struct channel *channel,
                         struct seen_thread *thread, int32_t cpu)
{
    channel->tally++;
    if (channel->tallies || channel->tally < channel->switches_a_sample)
        return;
    perf_decoder_emit(decoder, thread, cpu, channel->switch_point, EVENT_SAMPLE)->value =
        channel->tally;
    channel->tally = 0;
}

static void add_switch(struct perf_decoder *decoder, struct channel *channel,
                       const struct perf_record *record)
{
    struct seen_thread *thread =
        tasks_thread(&decoder->tasks, record->pid, record->tid, record->cpu);
    bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    if (channel->switches == SWITCHES_AS_DEPARTURES && out) {
        count_switch(decoder, channel, thread, record->cpu);
    } else if (channel->switches == SWITCHES_AS_MIGRATIONS) {
        if (thread->last_cpu >= 0 && thread->last_cpu != record->cpu)
            count_switch(decoder, channel, thread, record->cpu);
        thread->last_cpu = record->cpu;
    } else if (channel->switches == SWITCHES_AS_THEY_ARE && record->tid > 0) {
        struct event *event =
            perf_decoder_emit(decoder, thread, record->cpu, channel->switch_point, EVENT_POINT);
        value_write_number(&decoder->payloads, VALUE_BOOL, out);
        if (!out)
            return;
        value_write_number(&decoder->payloads, VALUE_BOOL,
                           !!(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT));
        event->flags = thread->has_ended ? EVENT_FINAL_SWITCH : 0;
        event->stack = thread->lent_stack;
        thread->lent_stack = 0;
    }
}

/* What tells the mapped file from another of its name. `build_id` is room for the text. */
static void read_identity(const struct perf_record *record, struct cursor *body,
                          struct code_mapping *mapping, struct buffer *build_id)
{
    struct cursor identity = cursor_part(body, 4 + BUILD_ID_ROOM);
    if (!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
        mapping->device = (uint64_t)cursor_u32(&identity) << 32;
        mapping->device |= cursor_u32(&identity);
        mapping->inode = cursor_u64(&identity);
        return;
    }
    for (size_t size = (uint8_t)cursor_u32(&identity); size && cursor_left(&identity); size--)
        buffer_format(build_id, "%02x", cursor_u8(&identity));
    mapping->build_id = build_id->size ? buffer_string(build_id) : NULL;
}

static void add_mapping(struct perf_decoder *decoder, const struct perf_record *record)
{
    struct cursor body = record->body;
    pid_t pid = (pid_t)cursor_u64(&body);
    struct code_mapping mapping = {.start = LIVE_ADDRESS(cursor_u64(&body)), .time = record->time};
    mapping.size = cursor_u64(&body);
    mapping.offset = cursor_u64(&body);
    SCOPED_BUFFER build_id = {0};
    if (record->type == PERF_RECORD_MMAP2) {
        read_identity(record, &body, &mapping, &build_id);
        cursor_u64(&body);
    }
    mapping.path = cursor_string(&body);
    if (body.failed || (record->misc & PERF_RECORD_MISC_MMAP_DATA))
        return;
    bool is_in_kernel = record_mode(record) == PERF_RECORD_MISC_KERNEL;
    SCOPED_FD int fd =
        decoder->find_file ? decoder->find_file(decoder->owner, &mapping, is_in_kernel) : -1;
    if (record_mode(record) == PERF_RECORD_MISC_USER)
        tasks_map(&decoder->tasks, pid, &mapping, fd);
}

static void add_name(struct perf_decoder *decoder, const struct perf_record *record)
{
    struct cursor body = record->body;
    pid_t pid = (pid_t)cursor_u32(&body), tid = (pid_t)cursor_u32(&body);
    const char *comm = cursor_string(&body);
    if (body.failed)
        return;
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        tasks_exec(&decoder->tasks, pid);
    tasks_rename(&decoder->tasks, pid, tid, comm);
}

static void add_fork_or_exit(struct perf_decoder *decoder, const struct perf_record *record)
{
    struct cursor body = record->body;
    pid_t pid = (pid_t)cursor_u32(&body), parent_pid = (pid_t)cursor_u32(&body);
    pid_t tid = (pid_t)cursor_u32(&body), parent_tid = (pid_t)cursor_u32(&body);
    if (body.failed)
        return;
    if (record->type == PERF_RECORD_FORK) {
        tasks_fork(&decoder->tasks, pid, tid, parent_pid, parent_tid);
        /* perf marks the forks that it makes up for processes that were there already. */
        if ((record->misc & PERF_RECORD_MISC_FORK_EXEC) && pid == tid)
            tasks_exec(&decoder->tasks, pid);
    } else {
        struct seen_thread *thread = tasks_thread(&decoder->tasks, pid, tid, 0);
        if (decoder->probes)
            decoder->probes->end_calls(decoder, thread);
        if (decoder->thread_ends)
            map_put(decoder->thread_ends, (uint32_t)tid, decoder->floor);
        tasks_exit(&decoder->tasks, tid);
    }
}

static void add_loss(struct perf_decoder *decoder, const struct perf_record *record)
{
    struct cursor body = record->body;
    cursor_u64(&body);
    decoder->lost += cursor_u64(&body);
}

static void add_lost_samples(struct perf_decoder *decoder, const struct perf_record *record)
{
    struct cursor body = record->body;
    decoder->lost_samples += cursor_u64(&body);
}

void perf_decoder_add_record(struct perf_decoder *decoder, struct channel *channel,
                             const struct perf_record *record)
{
    decoder->floor = MAX(decoder->floor, record->time);
    for (const struct stub_stretch *ours;
         decoder->stubs && (ours = stub_log_take(decoder->stubs, record->time));)
        tasks_add_our_code(&decoder->tasks, ours);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return add_sample(decoder, channel, record);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return add_switch(decoder, channel, record);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return add_mapping(decoder, record);
    case PERF_RECORD_COMM:
        return add_name(decoder, record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return add_fork_or_exit(decoder, record);
    case PERF_RECORD_LOST:
        return add_loss(decoder, record);
    case PERF_RECORD_LOST_SAMPLES:
        return add_lost_samples(decoder, record);
    case PERF_RECORD_THROTTLE:
        return catalog_warn_of_omission(
            decoder->tasks.catalog,
            "the kernel held back samples that came too fast: lower -F, raise -c, "
            "or raise kernel.perf_event_max_sample_rate");
    default:
        return;
    }
}

void perf_decoder_add(struct perf_decoder *decoder, struct channel *channel, struct cursor bytes)
{
    struct perf_record record;
    if (record_parse(&channel->attr, bytes, &record))
        perf_decoder_add_record(decoder, channel, &record);
}

void perf_decoder_finish(struct perf_decoder *decoder)
{
    MAP_EACH (entry, &decoder->tasks.threads)
        if (decoder->probes)
            decoder->probes->end_calls(decoder, map_value_pointer(entry->value));
    undecided_report(&decoder->undecided, decoder->tasks.catalog);
}
