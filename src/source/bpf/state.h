/* The inside of an ebpf_tracer. */
#ifndef SOURCE_BPF_STATE_H
#define SOURCE_BPF_STATE_H

#include "source/bpf/places.h"
#include "source/bpf/tracer.h"
#include "source/bpf/translate/translate.h"
#include "source/kernel/probes/host.h"

#include <bpf/bpf.h>

/* One place at which the kernel runs a program. */
struct ebpf_hook {
    struct ebpf_place place;
    const struct script_program *program;
    uint32_t start;
    int fd;                 /* of the loaded program, which others may share; or -1 */
    bool is_fexit;          /* though the script says kretprobe */
    bool lacks_witness;     /* though it needs one; see misses.c */
    uint64_t busy_variable; /* of a witness, as an ebpf_request has it; else 0 */

    /* Of a uprobe. */
    const struct host *host;
    struct file_address address, entry, semaphore;
    bool is_uretprobe;
};

struct loaded_program {
    int fd;
    uint32_t clause;
    bool is_witness;
    uint64_t misses; /* that the kernel had counted when the probes were started */
};

/* One of the script's maps. */
struct ebpf_map {
    int fd;         /* or -1 if no program uses it */
    int reserve_fd; /* the same */
    struct ebpf_map_shape shape;
    uint32_t most_entries;
    bool is_pulled;
    word_vector copy; /* its entries as they were pulled: each key, and then its value */
};

struct ebpf_tracer {
    struct machine_partner partner;
    struct script_source_state *source;
    struct machine *machine;
    struct script *script;
    const struct run_setup *setup;
    struct ebpf_scope scope;
    struct pool pool;
    struct hosts hosts;
    struct map code_maps;    /* by their host, while the hooks are being made */
    struct decoder *decoder; /* of those */
    unsigned cpu_count;      /* of those that there can be */

    VECTOR(struct ebpf_hook) hooks;
    VECTOR(struct loaded_program) programs;
    struct map programs_by_code; /* the index of each plus 1, by a hash of its instructions */
    VECTOR(int) descriptors, attachments;
    size_t skipped;                    /* how many places are left out */
    struct sonde_error *first_failure; /* among those */
    bool may_nest, is_started;

    struct ebpf_control *control;
    int control_fd, barrier_fd, ring_fd, stacks_fd, stack_table_fd;
    bool has_stack_table;
    struct map other_fds; /* of scratch memory by its size, and of notes by their program; plus 1 */
    struct ebpf_map *maps;
    struct ebpf_troubles troubles;

    struct ring_buffer *ring;
    word_vector records;     /* each is how many words it has, and a packed struct ebpf_record */
    size_t gathered_records; /* where those end that came before the maps were last gathered */
    size_t most_queued;

    uint64_t polls;
    struct map stacks, stacks_by_names, processes, objects; /* of names.c */
};

/* Closes it with the tracer. Gives it back. */
int ebpf_keep(struct ebpf_tracer *tracer, int fd);

/* hooks.c */

struct sonde_error *ebpf_make_hooks(struct ebpf_tracer *tracer, const struct script_points *points);
/* Takes the error, which says why a place is left out. */
void ebpf_skip(struct ebpf_tracer *tracer, const char *place, struct sonde_error *why);
/* Whether the run cannot do without each place of this point. */
bool ebpf_is_needed(const struct ebpf_tracer *tracer, const struct script_point *point);

/* scope.c */

struct sonde_error *ebpf_find_scope(struct ebpf_tracer *tracer);
void ebpf_warn_of_namespace(const struct ebpf_tracer *tracer);

/* uprobes.c */

/* Adds the hooks of a point in a program; or, if `only_tries`, learns the types that it gives. */
struct sonde_error *ebpf_add_uprobes(struct ebpf_tracer *tracer, struct script_point *point,
                                     bool only_tries);
/* Frees what only that needs. */
void ebpf_end_uprobes(struct ebpf_tracer *tracer);

/* load.c */

struct sonde_error *ebpf_load(struct ebpf_tracer *tracer, struct ebpf_hook *hook);
/* Whether the kernel skips its program on a CPU that is in another such, or is using a map. */
bool ebpf_is_guarded(const struct ebpf_hook *hook);

/* misses.c: the hits that the kernel skips in that way. */

/* Beside the tracepoints that need one. Due once the other hooks are attached. */
void ebpf_attach_witnesses(struct ebpf_tracer *tracer);
/* Whether its program is to note it if it runs in an interrupt. */
bool ebpf_must_note_interrupts(const struct ebpf_hook *hook);
/* Each is due once: as the probes start, and after they have stopped. */
void ebpf_begin_misses(struct ebpf_tracer *tracer);
void ebpf_report_misses(struct ebpf_tracer *tracer);

/* attach.c */

struct sonde_error *ebpf_attach_hook(struct ebpf_tracer *tracer, const struct ebpf_hook *hook);

/* memory.c: the kernel's maps. */

struct sonde_error *ebpf_make_control(struct ebpf_tracer *tracer);
/* Makes it if need be. */
struct sonde_error *ebpf_find_map(struct ebpf_tracer *tracer, const struct script_program *program,
                                  const struct ebpf_code *code, enum ebpf_reference reference,
                                  int *out);
/* Whether the running kernel is that release, such as "6.1", or a later one. */
bool ebpf_kernel_is_from(const char *release);
/* Returns once each program that was running has ended. */
void ebpf_await_programs(struct ebpf_tracer *tracer);

/* entries.c */

extern const struct machine_partner ebpf_partner;

/* flat.c: between the kernel's values and the controller's. Each steps over what it has taken. */

void ebpf_pack(const struct script_type *type, const uint64_t **flat, word_vector *out);
/* Gives false if a text had to be cut. */
bool ebpf_flatten(const struct script_type *type, const uint64_t **packed, const uint64_t *end,
                  word_vector *out);
void ebpf_pack_text(const char *text, size_t length, word_vector *out);

/* ring.c */

struct sonde_error *ebpf_map_ring(struct ebpf_tracer *tracer);
bool ebpf_read_ring(struct ebpf_tracer *tracer);

/* names.c */

/* Names its frames now, while the process is there. */
void ebpf_learn_stack(struct ebpf_tracer *tracer, uint64_t number, pid_t pid,
                      const uint64_t *frames, size_t count);
/* The same for the mappings of the run's target. */
void ebpf_learn_target(struct ebpf_tracer *tracer);
void ebpf_free_names(struct ebpf_tracer *tracer);

#endif
