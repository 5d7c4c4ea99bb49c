/* The records that the tracer writes for a thread that is stopped outside the runtime. */
#ifndef SOURCE_SYSTEM_CALLS_STOPPED_RECORDS_H
#define SOURCE_SYSTEM_CALLS_STOPPED_RECORDS_H

#include "engine/ptrace/tracees.h"
#include "source/system_calls/source.h"

/* The piece in SLOT_STACK is this, and then the stack's bytes from the stack pointer up. */
struct copied_stack {
    uint64_t generation; /* of the unwind map */
    uint64_t registers[UNWIND_REGISTERS];
};

/* `flags` are those of enum call_record. Neither writes anything for a call that is not wanted. */
void stopped_write_entry(const struct call_source *source, const struct thread *thread,
                         const struct registers *registers, const struct call_entry *entry,
                         uint32_t flags);
void stopped_write_exit(const struct call_source *source, const struct thread *thread,
                        const struct call_entry *entry, int64_t result);

/* Ends the exec that the thread's old program had begun. */
void stopped_end_exec(const struct call_source *source, const struct thread *thread);

/* The exec that started the run's command, which came before there were hooks. */
void stopped_write_command(const struct call_source *source, const struct thread *thread);

/* What each of its process's descriptors refers to. */
void stopped_write_descriptors(const struct call_source *source, const struct thread *thread);

#endif
