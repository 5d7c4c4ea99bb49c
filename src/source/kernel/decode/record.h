/* The records of perf_event_open, as they lie in a ring or a perf.data. */
#ifndef SOURCE_KERNEL_DECODE_RECORD_H
#define SOURCE_KERNEL_DECODE_RECORD_H

#include "base/cursor.h"
#include "source/kernel/system/perf_interface.h"

/* The cursors point into the record's bytes. What its event did not ask for is zero or empty. */
struct perf_record {
    uint32_t type;
    uint16_t misc;
    int32_t pid;
    int32_t tid;
    int32_t cpu; /* -1 if not known */
    uint64_t time;
    struct cursor body; /* of any record but a sample */

    uint64_t ip;
    uint64_t address;
    uint64_t period;
    struct cursor counts; /* as read() would give them */
    struct cursor chain;
    uint32_t chain_limit;         /* the kernel cuts it at so many addresses */
    struct cursor deferred_chain; /* its user part, if that came in a record of its own */
    struct cursor raw;
    uint64_t register_abi;
    struct cursor registers;
    struct cursor stack;     /* the part that could be copied */
    struct cursor stack_gap; /* the room that was left over after it */
};

/* False if it is malformed. */
bool record_parse(const struct perf_event_attr *attr, struct cursor bytes, struct perf_record *out);

/* Which event wrote it, by the layout that all events of a run agree on; 0 if it does not say. */
uint64_t record_identifier(const struct perf_event_attr *any, struct cursor bytes);

/* What names the later record that has the user part of a sample's chain; 0 if there is none. */
uint64_t record_deferral(const struct perf_record *sample);

struct group_member {
    uint64_t count;
    uint64_t id;
    uint64_t lost;
};

/* From the counts of a group, as a sample or read() gives them in `read_format`. */
struct cursor record_group_members(uint64_t read_format, struct cursor counts);
struct group_member record_next_member(uint64_t read_format, struct cursor *members);

static inline unsigned record_mode(const struct perf_record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

#endif
