/* The back end for the kernel: a clause's bytecode as eBPF, and the memory that it shares with us.
 */
#ifndef SOURCE_BPF_TRANSLATE_TRANSLATE_H
#define SOURCE_BPF_TRANSLATE_TRANSLATE_H

#include "script/compile/program.h"
#include "source/kernel/system/settings.h"

#include <linux/bpf.h>

#define EBPF_MOST_TROUBLES 4000 /* so that an instruction's offset reaches each */
#define EBPF_SCRATCH_LEVELS 4   /* how many programs a CPU may be in the middle of */

/* One for the run. The controller maps it. */
struct ebpf_control {
    uint64_t is_open;     /* probes do nothing unless it is */
    uint64_t side;        /* 0 or 1: which half of the maps that are only added to is in use */
    uint64_t exit_status; /* plus 1 */
    uint64_t start_ns, command_pid;
    uint64_t new_keys;            /* that a generated script has added to its maps, ever */
    uint64_t interrupting_clause; /* plus 1: one that `notes_interrupts`, and has run in one */
    uint64_t zeros[2];
    uint64_t troubles[EBPF_MOST_TROUBLES];
};

/* What a record in the ring starts with. The action's flat arguments follow. */
struct ebpf_record {
    uint64_t time; /* or 0 */
    uint64_t action;
    uint64_t words[]; /* for ACTION_OF_STACK: its number, the process or 0, and the frames */
};

/* A stack's number has this bit, and no higher one. */
#define EBPF_STACK_MARK (1ULL << 62)
/* Of REFERENCE_STACK_TABLE. The number of a stack there is the mark, plus 1, plus its index. */
#define EBPF_TABLE_STACKS 4096
#define EBPF_TABLE_DEPTH 127

/* Until a program is loaded, these stand for the descriptors of its maps. */
enum ebpf_reference {
    REFERENCE_CONTROL,
    REFERENCE_SCRATCH, /* for the values that the stack has no room for */
    REFERENCE_RING,
    REFERENCE_STACKS,      /* those that the ring has had */
    REFERENCE_STACK_TABLE, /* the kernel's own, which numbers its stacks */
    REFERENCE_CGROUP,      /* the one that the run is limited to */
    REFERENCE_CALLS,       /* MAP_OF_CALLS, for this program alone */
    REFERENCE_FIRST_MAP,   /* and on, in the order of the script's maps */
    /* With one of those: its reserve, for the keys for which the kernel had no memory at hand. */
    REFERENCE_RESERVE = 1 << 30,
};

/* How one of the script's maps lies in the kernel. */
struct ebpf_map_shape {
    bool is_array; /* it has no key, and one entry for each side */
    bool has_head; /* a word before the key: the bar times 2, plus the side */
    uint32_t key_words, value_words;
};

struct ebpf_map_shape ebpf_shape_of(const struct script_map *map);

/* Least and greatest values are kept xor-ed with this, so that 0 is the worst and the best is most.
 */
static inline uint64_t ebpf_extreme_mask(enum map_kind kind)
{
    return kind == MAP_MAX ? 1ULL << 63 : kind == MAP_MIN ? INT64_MAX : 0;
}

/* What a program is given. */
enum ebpf_context {
    CONTEXT_PLAIN,        /* no registers */
    CONTEXT_REGISTERS,    /* those at the probe */
    CONTEXT_AFTER_RETURN, /* the same, once the return address is off the stack */
    CONTEXT_RESULT,       /* only a function's result, at `result_offset` */
};

/* Each place and kind of trouble that programs count, in the order of the control's counters. */
struct ebpf_troubles {
    VECTOR(uint32_t) all;
    struct map indexes; /* plus 1 */
};

/* The tasks that programs are for, and the PID namespace from which the controller sees them. */
struct ebpf_scope {
    struct cpu_list cpus;                       /* those of -C, or none */
    int cgroup_fd;                              /* a map with the group of -G, or -1 */
    uint64_t namespace_device, namespace_inode; /* 0 for the host's */
    pid_t hidden_command;                       /* its number in any other namespace; else 0 */
};

struct ebpf_request {
    const struct script *script;
    const struct script_program *program;
    uint32_t start;
    enum ebpf_context context;
    uint32_t result_offset;
    uint64_t address, entry; /* of a uprobe and of its function, in their file */
    uint32_t own_frames;     /* with which a stack of the kernel starts, and which are left out */
    uint32_t most_turns;     /* of all the loops of one hit */
    bool is_called;          /* by the controller, as BEGIN is */
    bool is_guarded; /* the kernel never starts it inside another program of which that holds */
    bool may_nest;   /* some program of the script is not */
    bool has_stack_table; /* the kernel allows stacks of EBPF_TABLE_DEPTH */
    bool is_timed;        /* its records are to be merged with others */
    const struct ebpf_scope *scope;
    bool passes_hit_on; /* to the perf events there, of whatever tool */
    bool notes_interrupts;
    bool is_uprobe; /* so another task may preempt it, and run it too on the same CPU */
    /*
     * Or 0. The program is then not the clause, but a witness beside it, which counts the hits
     * that the kernel keeps from the clause. This is bpf_prog_active, as FACT_CPU_INT takes it.
     */
    uint64_t busy_variable;
    struct ebpf_troubles *troubles;
};

struct ebpf_code {
    VECTOR(struct bpf_insn) instructions;
    uint32_t scratch_size;
    uint32_t call_words; /* of a value of REFERENCE_CALLS */
    bool has_loops;
};

/* The caller frees the instructions, also after a failure. */
struct sonde_error *ebpf_translate(const struct ebpf_request *request, struct ebpf_code *out);

/* The refusal of a clause that the kernel could not take for its size. */
struct sonde_error *ebpf_too_large(const struct script *script, uint32_t clause);

#endif
