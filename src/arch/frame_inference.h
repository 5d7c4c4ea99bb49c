/* Unwind rules for code that has no table, such as musl's, from its instructions. */
#ifndef ARCH_FRAME_INFERENCE_H
#define ARCH_FRAME_INFERENCE_H

#include "arch/unwind.h"
#include "object/object.h"

/* The rule holds from the end of the one before up to `end`. */
typedef void inferred_rule_visitor(void *data, struct file_address end, struct unwind_rule rule);

/* Code that does not keep its stack as compilers do is left to the frame pointer. */
void arch_infer_frames(struct object *object, struct file_address start, size_t size,
                       inferred_rule_visitor *visit, void *data);

#endif
