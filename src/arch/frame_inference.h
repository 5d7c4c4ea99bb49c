/* What the instructions say about code that has no unwind table, such as musl's. */
#ifndef ARCH_FRAME_INFERENCE_H
#define ARCH_FRAME_INFERENCE_H

#include "arch/unwind.h"
#include "object/object.h"

/* The rule holds from the end of the one before up to `end`. */
typedef void inferred_rule_visitor(void *data, struct file_address end, struct unwind_rule rule);

/* Code that does not keep its stack as compilers do is left to the frame pointer. */
void arch_infer_frames(struct object *object, struct file_address start, size_t size,
                       inferred_rule_visitor *visit, void *data);

/*
 * How far above the stack pointer a function's frame pointer is, at the instruction that holds an
 * address. False if it has none there, or if that may vary, as with alloca.
 */
bool arch_infer_fp_distance(struct object *object, const struct function *function,
                            struct file_address address, uint64_t *out);

/* Whether a function has yet to make room of a varying size, at an address in it. */
bool arch_infer_is_before_alloca(struct object *object, const struct function *function,
                                 struct file_address address);

typedef void code_target_visitor(void *data, struct file_address from, struct file_address to,
                                 bool is_jump);

/* What some code calls, jumps to without a condition, or takes the address of. */
void arch_each_code_target(struct cursor code, struct file_address start,
                           code_target_visitor *visit, void *data);

/* Whether the code is that with which musl starts every program. */
bool arch_is_musls_entry(struct cursor code);

#endif
