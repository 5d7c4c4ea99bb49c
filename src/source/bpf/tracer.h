/* Runs a script's clauses in the kernel, as eBPF. For the run's thread. */
#ifndef SOURCE_BPF_TRACER_H
#define SOURCE_BPF_TRACER_H

#include "script/compile/points.h"
#include "source/script/source.h"
#include "target/setup.h"

struct ebpf_tracer;

/*
 * Finds the places, and loads a program for each. It becomes the partner of the source's machine.
 * It must be freed in any case, and before that machine.
 */
struct sonde_error *ebpf_open(struct script_source_state *source, struct script_points *points,
                              const struct run_setup *setup, struct ebpf_tracer **out);
void ebpf_free(struct ebpf_tracer *tracer);

/* The probes do nothing until they are started. That may be from any thread. */
struct sonde_error *ebpf_attach(struct ebpf_tracer *tracer);
void ebpf_start(struct ebpf_tracer *tracer);
/* They do nothing more from now on. That may be from any thread too. */
void ebpf_silence(struct ebpf_tracer *tracer);
/* Once all that they have done has been taken in, but for what ebpf_serve has left. */
void ebpf_stop(struct ebpf_tracer *tracer);

/* Runs the clause of a point such as BEGIN, and serves its actions. */
struct sonde_error *ebpf_call(struct ebpf_tracer *tracer, const struct attach_point *point);

/* Takes in what the probes have sent and counted. Gives whether they had sent anything. */
bool ebpf_poll(struct ebpf_tracer *tracer);
/* Gives the machine the actions up to a time, each after the threads' hits that came before it. */
void ebpf_serve(struct ebpf_tracer *tracer, uint64_t time);

/* How many keys a generated script has tried to add to the maps that it only adds to, ever. */
uint64_t ebpf_count_new_keys(const struct ebpf_tracer *tracer);

/* Whether it is a stack's number from the kernel. */
bool ebpf_is_stack(uint64_t number);
/* One number for all those whose frames have the same names. */
uint64_t ebpf_find_stack(struct ebpf_tracer *tracer, uint64_t number);
/* Each result lives as long as the tracer. The second is NULL if no symbol has the address. */
struct shown ebpf_name_stack(struct ebpf_tracer *tracer, uint64_t number, bool is_perf_style);
const char *ebpf_name_symbol(struct ebpf_tracer *tracer, uint64_t address, uint64_t space);

#endif
