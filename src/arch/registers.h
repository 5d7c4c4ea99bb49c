/* The registers of a stopped thread. */
#ifndef ARCH_REGISTERS_H
#define ARCH_REGISTERS_H

#include "base/address.h"
#include "base/buffer.h"
#include "base/cursor.h"

#include <sys/types.h>

#define SYSTEM_CALL_ARGUMENTS 6
/* The one that finds a thread's block. */
#define THREAD_REGISTER_NAME "%%gs"

/* Room for the kernel's form of them, which only the CPU's own code looks into. */
struct registers {
    unsigned long long words[34];
};

/* False if the thread is gone, or runs code for another CPU or word size. */
bool registers_read(pid_t tid, struct registers *out);
bool registers_write(pid_t tid, const struct registers *registers);

struct live_address registers_pc(const struct registers *registers);
struct live_address registers_sp(const struct registers *registers);
void registers_set_pc(struct registers *registers, struct live_address pc);
void registers_set_sp(struct registers *registers, struct live_address sp);
/* Fills the UNWIND_REGISTERS words from which an unwinder starts. */
void registers_for_unwinding(const struct registers *registers, uint64_t *out);

/* The program's own, through which it finds its thread-local variables. */
struct live_address registers_thread_pointer(const struct registers *registers);
struct live_address registers_thread_block(const struct registers *registers);
void registers_set_thread_block(struct registers *registers, struct live_address block);

/* Of a function, at its entry and at its return. */
uint64_t registers_argument(const struct registers *registers, unsigned index);
void registers_set_argument(struct registers *registers, unsigned index, uint64_t value);
uint64_t registers_result(const struct registers *registers);

struct system_call {
    uint64_t number;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
};

/* After this one, a program cannot turn on a hardware shadow stack until its next exec. */
extern const struct system_call forbid_shadow_stack;

/* Whether some code has the look of pointing the thread register somewhere. */
bool code_may_set_thread_register(struct cursor code);
/* The C library's function for that. */
#define THREAD_REGISTER_SETTER "arch_prctl"

/* As seccomp names it. */
uint32_t system_call_architecture(void);

/* -1 unless the thread is in a system call. */
long registers_system_call(const struct registers *registers);
uint64_t registers_system_call_argument(const struct registers *registers, unsigned index);
void registers_set_system_call_argument(struct registers *registers, unsigned index,
                                        uint64_t value);
void registers_set_result(struct registers *registers, uint64_t value);

/* At a system call: whether the loader is setting up TLS, having mapped and not yet relocated. */
bool registers_set_up_tls(const struct registers *registers);

/* At the start of the system call that ends a signal handler: where the PC to resume at is. */
struct live_address registers_signal_return_pc(const struct registers *registers);

/* Where a signal frame has the stack pointer, given where it has the PC. */
struct live_address signal_frame_sp(struct live_address pc);

/* The offset of the next saved PC of a signal frame in a copy of a stack, or SIZE_MAX. */
size_t signal_frame_find_pc(const uint8_t *stack, size_t size, size_t from);

/* From that PC, to the signal mask that the frame puts back. */
size_t signal_frame_mask_distance(void);

/*
 * Code that makes one system call and then puts back every register and the signal mask by
 * itself, so that a thread which is left in it resumes unharmed.
 */
const uint8_t *trampoline_code(size_t *size);

/* Fills `frame` with what the trampoline puts back, and says where on the stack it belongs. */
struct live_address trampoline_frame(const struct registers *original, uint64_t signal_mask,
                                     struct buffer *frame);

void trampoline_prepare(struct registers *registers, struct live_address code,
                        struct live_address frame, long number,
                        const uint64_t arguments[SYSTEM_CALL_ARGUMENTS]);

#endif
