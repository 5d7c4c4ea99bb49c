#include "source/kernel/probes/hits.h"

#include "source/kernel/probes/evaluate.h"

/* On a thread's stack of calls, each after the raw data and the fields of its entry. */
struct open_call {
    const struct channel *channel;
    uint64_t time;
    size_t raw_size;
    size_t payload_size;
    bool passed; /* the entry's condition */
};

static struct open_call call_ending_at(const struct buffer *calls, size_t end)
{
    struct open_call call;
    memcpy(&call, calls->data + end - sizeof call, sizeof call);
    return call;
}

static size_t size_of_call(const struct open_call *call)
{
    return call->raw_size + call->payload_size + sizeof *call;
}

/* Ends the calls above `depth`, whose returns were not seen. */
static void abandon_calls(struct perf_decoder *decoder, struct seen_thread *thread, size_t depth,
                          enum event_flag how)
{
    while (thread->calls.size > depth) {
        struct open_call call = call_ending_at(&thread->calls, thread->calls.size);
        thread->calls.size -= size_of_call(&call);
        if (!call.channel->probe->is_call || !call.passed)
            continue;
        struct event *exit =
            perf_decoder_emit(decoder, thread, EVENT_NO_CPU, call.channel->point, EVENT_EXIT);
        exit->value = exit->time - call.time;
        exit->flags = (uint8_t)how;
        buffer_append(&decoder->payloads, thread->calls.data + thread->calls.size + call.raw_size,
                      call.payload_size);
    }
}

static void probe_end_calls(struct perf_decoder *decoder, struct seen_thread *thread)
{
    abandon_calls(decoder, thread, 0, EVENT_UNFINISHED);
}

static struct fetched fetched_from(struct perf_decoder *decoder, const struct channel *channel,
                                   const struct seen_thread *thread, struct cursor raw)
{
    return (struct fetched){
        .list = &channel->probe->fetches,
        .format = channel->format,
        .raw = raw,
        .comm = thread->comm ? thread->comm : "",
        .in_kernel = channel->probe->in_kernel,
        .symbols = decoder->fields.symbols,
    };
}

static bool passes(struct perf_decoder *decoder, const struct kernel_site *site,
                   const struct fetched *fetched, struct buffer *payload)
{
    if (fetched_lacks_strings(fetched))
        catalog_warn(decoder->tasks.catalog,
                     "long strings used up the kernel's room for a hit, so some values that "
                     "could be read are shown as faults");
    enum verdict verdict = fetched_write(fetched, site->program, payload);
    if (verdict == VERDICT_UNDECIDED)
        undecided_add(&decoder->undecided, site->point);
    return verdict == VERDICT_TRUE;
}

static void deliver(struct perf_decoder *decoder, struct channel *channel,
                    struct seen_thread *thread, const struct sample *sample, uint64_t duration,
                    const struct buffer *payload)
{
    const struct kernel_site *site = channel->probe;
    if (channel->tallies) {
        channel->tally++;
        return;
    }
    enum event_kind kind = !site->is_call ? EVENT_POINT : site->entry ? EVENT_EXIT : EVENT_ENTER;
    struct event *event =
        perf_decoder_emit(decoder, thread, sample->record->cpu, site->point, kind);
    event->value = kind == EVENT_EXIT ? duration : 0;
    event->stack = perf_decoder_stack(decoder, channel, sample);
    buffer_append(&decoder->payloads, payload->data, payload->size);
}

/* Where the latest call of a site ends on the stack; 0 if there is none. */
static size_t find_call(const struct seen_thread *thread, const struct kernel_site *entry)
{
    size_t end = thread->calls.size;
    for (struct open_call call; end; end -= size_of_call(&call)) {
        call = call_ending_at(&thread->calls, end);
        if (call.channel->probe == entry)
            break;
    }
    return end;
}

bool kernel_site_is_open(const struct kernel_site *entry, const struct seen_thread *thread)
{
    return find_call(thread, entry) != 0;
}

/* Takes the latest call of a site off the stack. False if it began before the run did. */
static bool close_call(struct perf_decoder *decoder, struct seen_thread *thread,
                       const struct kernel_site *entry, struct open_call *out)
{
    size_t end = find_call(thread, entry);
    if (!end)
        return false;
    *out = call_ending_at(&thread->calls, end);
    abandon_calls(decoder, thread, end, EVENT_UNWOUND);
    thread->calls.size -= size_of_call(out);
    return true;
}

static void hit_return(struct perf_decoder *decoder, struct channel *channel,
                       struct seen_thread *thread, const struct sample *sample)
{
    struct open_call call;
    if (!close_call(decoder, thread, channel->probe->entry, &call) || !call.passed)
        return;
    const uint8_t *kept = thread->calls.data + thread->calls.size;
    struct fetched entry =
        fetched_from(decoder, call.channel, thread, cursor_over(kept, call.raw_size));
    struct fetched exit = fetched_from(decoder, channel, thread, sample->record->raw);
    exit.entry = &entry;
    exit.entry_payload = cursor_over(kept + call.raw_size, call.payload_size);
    exit.duration = decoder->floor - call.time;
    SCOPED_BUFFER payload = {0};
    if (passes(decoder, channel->probe, &exit, &payload))
        deliver(decoder, channel, thread, sample, exit.duration, &payload);
}

static void probe_hit(struct perf_decoder *decoder, struct channel *channel,
                      struct seen_thread *thread, const struct sample *sample)
{
    const struct kernel_site *site = channel->probe;
    if (site->entry) {
        hit_return(decoder, channel, thread, sample);
        return;
    }
    struct cursor raw = sample->record->raw;
    struct fetched fetched = fetched_from(decoder, channel, thread, raw);
    SCOPED_BUFFER payload = {0};
    bool passed = passes(decoder, site, &fetched, &payload);
    if (site->is_remembered) {
        struct open_call call = {channel, decoder->floor, cursor_left(&raw), payload.size, passed};
        buffer_append(&thread->calls, raw.at, call.raw_size);
        buffer_append(&thread->calls, payload.data, payload.size);
        buffer_append(&thread->calls, &call, sizeof call);
    }
    if (passed && !site->is_silent)
        deliver(decoder, channel, thread, sample, 0, &payload);
}

const struct probe_handler kernel_probe_handler = {probe_hit, probe_end_calls};
