/* Turns the kernel's records, given in time order, into events. For a run and a perf.data alike. */
#ifndef SOURCE_KERNEL_DECODE_DECODER_H
#define SOURCE_KERNEL_DECODE_DECODER_H

#include "source/kernel/decode/channel.h"
#include "source/kernel/decode/places.h"
#include "stream/event.h"
#include "target/undecided.h"

struct perf_decoder;

/* What is done with the hits of kprobes and uprobes, which the decoder does not read itself. */
struct probe_handler {
    void (*hit)(struct perf_decoder *decoder, struct channel *channel, struct seen_thread *thread,
                const struct sample *sample);
    /* For a thread that has ended, and for each at the end of the run. */
    void (*end_calls)(struct perf_decoder *decoder, struct seen_thread *thread);
};

/* The same for the hits of the tracepoints behind kernel-heap. */
struct heap_handler {
    /* `is_ours` if sonde's own code has caused it. */
    void (*take_allocation)(struct perf_decoder *decoder, const struct channel *channel,
                            struct seen_thread *thread, const struct sample *sample, bool is_ours);
    /* Its thread may be none of the target's. */
    void (*take_free)(struct perf_decoder *decoder, const struct channel *channel,
                      const struct perf_record *record);
};

struct perf_decoder {
    const struct probe_handler *probes; /* NULL if no channel is a probe's */
    struct heap_handler *heap;          /* NULL without kernel-heap */
    struct tasks tasks;
    struct places places;
    struct field_context fields;
    /* This process's system calls are left out, since to show them would make more; or 0. */
    pid_t quiet_pid;
    struct stub_log *stubs; /* NULL if no probes run in the target */
    bool foreign_registers; /* the records are of another kind of CPU */
    /* Optional: the file of a mapping, as a descriptor for the decoder to close; or -1. */
    int (*find_file)(void *data, struct code_mapping *mapping, bool is_in_kernel);
    /* The channel of an event with this id, or NULL. */
    struct channel *(*find_channel)(void *data, uint64_t id);
    void *owner; /* the data of both */
    /* Optional: gives up what was seen of Python at a sample, or NULL. */
    struct python_stack *(*take_look)(void *look_data, const struct perf_record *sample);
    void *look_data;

    /* No event is earlier. One whose record came late is given this time. */
    uint64_t floor;
    /* As the records tell it, for the caller to take: for want of room, and by the PMU itself. */
    uint64_t lost, lost_samples;
    struct map member_counts; /* of sampled groups, at their last samples */
    struct map *thread_ends;  /* or NULL: it gets the time at which each thread ends, by its id */
    struct undecided undecided;
    VECTOR(struct event) events;
    struct buffer payloads;
};

/* In place: its parts point at each other. */
void perf_decoder_init(struct perf_decoder *decoder, struct catalog *catalog, bool live);
void perf_decoder_free(struct perf_decoder *decoder);

void perf_decoder_add(struct perf_decoder *decoder, struct channel *channel, struct cursor bytes);
void perf_decoder_add_record(struct perf_decoder *decoder, struct channel *channel,
                             const struct perf_record *record);

/* Ends the calls that are still open, and tells of the hits that could not be judged. */
void perf_decoder_finish(struct perf_decoder *decoder);

/* Moves the events so far into a batch. They last until the next perf_decoder_add. */
void perf_decoder_give(struct perf_decoder *decoder, struct batch *out);

/* An event of a thread at the current time. Its payload is what is appended before the next. */
struct event *perf_decoder_emit(struct perf_decoder *decoder, struct seen_thread *thread,
                                int32_t cpu, uint32_t point, enum event_kind kind);

/* 0 if the channel takes no stacks. */
uint32_t perf_decoder_stack(struct perf_decoder *decoder, const struct channel *channel,
                            const struct sample *sample);

uint32_t counter_add_type(struct catalog *catalog, const char *name, const char *unit,
                          const struct perf_event_attr *attr);
uint32_t switches_add_type(struct catalog *catalog, const char *name);

#endif
