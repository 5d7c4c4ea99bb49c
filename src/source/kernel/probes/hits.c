#include "source/kernel/probes/hits.h"

#include "source/kernel/probes/evaluate.h"

/* On a thread's stack of calls, each after the raw data of its entry. */
struct open_call {
    const struct channel *channel;
    uint64_t time;
    size_t raw_size;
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
    return call->raw_size + sizeof *call;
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
    }
}

void probe_end_calls(struct perf_decoder *decoder, struct seen_thread *thread)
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
        .context = &decoder->fields,
    };
}

static void deliver(struct perf_decoder *decoder, struct channel *channel,
                    struct seen_thread *thread, const struct sample *sample,
                    const struct fetched *fetched)
{
    const struct kernel_site *site = channel->probe;
    if (channel->tallies) {
        channel->tally++;
        return;
    }
    enum event_kind kind = !site->is_call ? EVENT_POINT : site->entry ? EVENT_EXIT : EVENT_ENTER;
    struct event *event =
        perf_decoder_emit(decoder, thread, sample->record->cpu, site->point, kind);
    event->value = kind == EVENT_EXIT ? fetched->duration : 0;
    event->stack = perf_decoder_stack(decoder, channel, sample);
    fetched_write(fetched, site->program, &decoder->payloads);
}

static void hit_return(struct perf_decoder *decoder, struct channel *channel,
                       struct seen_thread *thread, const struct sample *sample,
                       struct fetched *fetched)
{
    const struct kernel_site *site = channel->probe;
    struct buffer *calls = &thread->calls;
    struct open_call call = {0};
    size_t end = calls->size;
    for (; end && (call = call_ending_at(calls, end)).channel->probe != site->entry;)
        end -= size_of_call(&call);
    /* The call began before the run did. */
    if (!end)
        return;
    abandon_calls(decoder, thread, end, EVENT_UNWOUND);
    calls->size -= size_of_call(&call);
    struct fetched entry = fetched_from(decoder, call.channel, thread,
                                        cursor_over(calls->data + calls->size, call.raw_size));
    fetched->entry = &entry;
    fetched->duration = decoder->floor - call.time;
    if (call.passed && fetched_passes(fetched, site->program))
        deliver(decoder, channel, thread, sample, fetched);
    fetched->entry = NULL;
}

void probe_hit(struct perf_decoder *decoder, struct channel *channel, struct seen_thread *thread,
               const struct sample *sample)
{
    const struct kernel_site *site = channel->probe;
    struct cursor raw = sample->record->raw;
    struct fetched fetched = fetched_from(decoder, channel, thread, raw);
    if (site->entry) {
        hit_return(decoder, channel, thread, sample, &fetched);
        return;
    }
    bool passed = fetched_passes(&fetched, site->program);
    if (site->is_remembered) {
        struct open_call call = {channel, decoder->floor, cursor_left(&raw), passed};
        buffer_append(&thread->calls, raw.at, call.raw_size);
        buffer_append(&thread->calls, &call, sizeof call);
    }
    if (passed && !site->is_silent)
        deliver(decoder, channel, thread, sample, &fetched);
}
