/* Where a sample was taken: its function, its frame and its stack, from the kernel out to main. */
#ifndef SOURCE_KERNEL_DECODE_PLACES_H
#define SOURCE_KERNEL_DECODE_PLACES_H

#include "arch/kernel.h"
#include "process/python_reader.h"
#include "source/kernel/decode/record.h"
#include "source/kernel/decode/tasks.h"
#include "source/kernel/system/kernel_symbols.h"

struct places {
    struct tasks *tasks;
    struct kernel_symbols *kernel;
    struct map function_points; /* by a hash of the type and the function */
    struct map source_points;   /* the same, by name and file */
    struct narrow_unwinder *narrow;
    VECTOR(uint64_t) items;
};

/* A sample, with what is known of the thread that it hit. */
struct sample {
    const struct perf_record *record;
    const struct seen_process *process;
    struct python_stack *python; /* or NULL */
    uint64_t ip;
    struct cursor stack;
    uint32_t
        hidden_frames;    /* the innermost addresses of the kernel's chain, left out of its stack */
    bool has_no_place;    /* it is in our code, and there is no telling for whom that ran */
    bool is_on_our_stack; /* so its copy has nothing of the program's */
    bool has_registers;
    struct sampled_registers registers; /* of the user's code */
};

void places_free(struct places *places);

/* The implicit point of the sampled function, for one type of event. */
uint32_t places_point(struct places *places, const struct sample *sample, uint32_t type);
uint32_t places_frame(struct places *places, const struct sample *sample);
/* The addresses in the kernel, innermost first. */
struct cursor places_kernel_chain(const struct sample *sample);
/* 0 if the sample has none. */
uint32_t places_stack(struct places *places, const struct sample *sample);

#endif
