/*
 * The code of a process that no file holds. It is named by the tables of a virtual machine
 * (languages/machine.h), or else by the files that a JIT writes (unwind/jit_map.h).
 */
#ifndef UNWIND_GENERATED_H
#define UNWIND_GENERATED_H

#include "languages/machine.h"
#include "unwind/space.h"

/* The one function that stands for all the generated code that has no name. */
#define UNNAMED_CODE "[unnamed JIT code]"

struct generated_code;

/* Call it while the process is alive. `pid` is 0 for one that is not on this machine. */
struct generated_code *generated_new(struct namer *namer, pid_t pid);
/* Accepts NULL. */
void generated_free(struct generated_code *code);

/* Whether a mapped file tells anything of generated code. */
bool generated_wants_file(const struct code_file *file);
void generated_add_file(struct generated_code *code, struct code_file *file, uint64_t bias);
/* Notes executable memory without a file. */
void generated_add_memory(struct generated_code *code, uint64_t start, uint64_t end);
/* Notes how the process's runtime could be made to name its code. */
void generated_add_advice(struct generated_code *code, const char *advice);

bool generated_has_machine(const struct generated_code *code);

/* The frames of an item, of which there is at least one. */
void generated_frames(struct generated_code *code, uint64_t item, struct machine_frames *out);
/* The stack that has the frames of an item inside `caller`. */
uint32_t generated_push(struct generated_code *code, uint64_t item, uint32_t caller);
/* As in struct machine_operations. Accepts NULL. */
enum machine_step generated_cross(struct generated_code *code, struct unwind_frame *frame,
                                  struct stack_window *stack, struct machine_frames *out);

uint32_t generated_unnamed_frame(struct catalog *catalog);
/* As catalog_intern_stack, but unnamed code that calls unnamed code is one frame. */
uint32_t generated_intern_stack(struct catalog *catalog, uint32_t frame, uint32_t caller);

#endif
