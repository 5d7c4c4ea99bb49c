/*
 * A script that has been checked: its maps, and what its compiled clauses refer to by number. A
 * clause is compiled again for each place that it is attached to, since the program's variables
 * have their own types there. That happens on the tracer's thread, and as late as a library comes.
 */
#ifndef SCRIPT_SCRIPT_H
#define SCRIPT_SCRIPT_H

#include "base/map.h"
#include "base/stable_array.h"
#include "runtime/script/code.h"
#include "script/shown.h"
#include "script/syntax/tree.h"
#include "script/types.h"

#include <pthread.h>
#include <sonde/script.h>
#include <stdatomic.h>

#define SCRIPT_MAX_MAPS 1000

struct script_map {
    const char *name; /* with its @ */
    struct span span; /* of its first use */
    uint32_t spot;    /* that place, numbered as an instruction's `spot` is */
    uint32_t print_action;
    uint16_t number; /* an instruction's `map` */
    enum map_kind kind;
    bool is_assigned;
    bool is_shared; /* probes read it or assign to it, rather than only add to it */
    bool is_cached; /* they only add to it, each thread in its own cache */
    /* Probes use only `tid` as its key, so each thread holds its entry, at `own_index`. */
    bool is_by_thread;
    uint8_t own_index;
    bool is_in_kernel; /* clauses there use its entries */
    bool is_mirrored;  /* and do more than add to them, so the controller has only a copy */

    /* These are set once, as the first use that tells them is compiled. */
    const struct script_type *_Atomic key; /* a tuple of its parts */
    const struct script_type *_Atomic value;
    bool awaits_value;     /* its value's type comes from a variable of the program or an event */
    bool is_value_guessed; /* a probe read it before any use had told its type */
    bool is_value_fixed;   /* code that may run counts on that type */
    bool has_bars;
    struct map_bars bars;
};

enum action_kind {
    ACTION_NONE, /* has the number of ACTION_OF_STACK */
    ACTION_PRINTF,
    ACTION_SYSTEM,
    ACTION_CAT,
    ACTION_TIME,
    ACTION_JOIN, /* any number of strings, with the format between them */
    ACTION_PRINT,
    ACTION_PRINT_FETCHED, /* a record of runtime/fetch.h, with its `shape` */
    ACTION_PRINT_MAP,     /* with its top and its divisor */
    ACTION_CLEAR,
    ACTION_ZERO,
};

/* What a clause has the controller do. */
struct script_action {
    enum action_kind kind;
    const char *format;
    const struct script_type *arguments; /* a tuple */
    const struct script_map *map;
    const struct shape *shape;
};

/* A variable that is given a longer text than its first. */
struct wide_variable {
    const char *name;
    const struct script_type *type;
};

/* What is known of a clause from its text. */
struct clause_facts {
    VECTOR(struct script_map *) maps;
    VECTOR(const char *)
    real_variables; /* those that are given an integer first, and a real later */
    VECTOR(struct wide_variable) wide_variables;
    bool reads_cached_map;
    bool asks_for_kernel; /* by kstack, curtask and their like */
    bool names_place;     /* by probe, func or args, so each place needs a program of its own */
    bool takes_stacks;
    bool names_variables; /* of the program, or its types: it needs debug information */
    bool uses_result;
    bool overrides;
};

struct script_options {
    bool is_unsafe;
    bool is_over_recording; /* so no clause runs in a process */
    void (*has_attached)(void *data, const char *probe, enum sonde_script_side side); /* or NULL */
    void *data;
    bool is_system_wide; /* there is no process to put probes in, so the kernel has them all */
    /*
     * sonde has written it, for the kernel. A system call's int then has all the 64 bits that its
     * tracepoint keeps, `kprobe:event_ID` is a kprobe that tracefs has already, `this_cpu_NAME` is
     * an int that the kernel keeps for each CPU, and `failed` says whether a read or a division
     * has failed since it was last asked. Such failures are not counted as troubles.
     */
    bool is_generated;
};

struct script {
    struct script_tree tree;
    struct script_options options;
    VECTOR(struct script_map *) maps; /* by name */
    struct clause_facts *clauses;
    bool uses_kernel;
    bool has_fixed_sizes; /* of the texts in the kernel's maps */
    bool overrides;
    bool names_code;      /* it needs symbols: for usym(), or for a stack taken in the target */
    bool names_user_code; /* the same, wherever the clause runs */
    bool asks_for_cgroup;
    bool asks_for_comm; /* in the target */

    /* From `config` and the environment. */
    uint64_t string_size; /* that str() reads at most, with the NUL */
    uint64_t most_keys;
    bool has_key_limit;      /* that is not the default, so it holds for the kernel's maps too */
    uint64_t most_map_bytes; /* of all the maps that probes read or assign to */
    uint64_t most_cat_bytes;
    bool is_perf_style;
    bool prints_maps_at_end;

    pthread_mutex_t lock; /* over a compilation, and so over all that follows */
    struct pool pool;
    struct stable_array actions, spots, programs;
    struct map spot_numbers, time_formats;
    atomic_uint discoveries; /* counts the compilations that have told the type of a map */
};

/* The result has a zeroed tree if it fails to parse, and must be freed in any case. */
struct sonde_error *script_open(const struct script_source *source, struct script_options options,
                                struct script **out);
void script_free(struct script *script);

/* Whether the point is a place in a live program. */
static inline bool script_is_in_program(const struct script *script,
                                        const struct attach_point *point)
{
    return point->kind >= ATTACH_UPROBE && point->kind <= ATTACH_AT &&
           !script->options.is_over_recording;
}

/* Whether the clause runs inside the traced process there, not in the controller or the kernel. */
static inline bool script_runs_in_target(const struct script *script,
                                         const struct attach_point *point)
{
    return script_is_in_program(script, point) && !point->is_in_kernel;
}

/* Each gives NULL for a name or a number that there is not. */
struct script_map *script_map_named(const struct script *script, const char *name);
const struct script_map *script_map_numbered(const struct script *script, uint16_t number);
const struct script_action *script_action(const struct script *script, uint64_t number);
/* A spot is a numbered place in the text, for warnings. The first ones are the clauses. */
const struct span *script_spot(const struct script *script, uint64_t number);

/* 1 for a map that is no histogram. */
uint64_t script_bar_count(const struct script_map *map);
/* What is xor-ed into the map's values, so that min and max can compare unsigned ones as signed. */
uint64_t script_value_bias(const struct script_map *map);
/* How a map of this kind takes a value of this type. */
enum script_addition script_addition_for(enum map_kind kind, const struct script_type *type);

/* Parts of script_open. */
struct sonde_error *script_read_settings(struct script *script);
struct sonde_error *script_survey(struct script *script);

/* For a call of count() and its like: the kind of map that it is assigned to. Else MAP_PLAIN. */
enum map_kind map_kind_of_call(const struct node *node);

#endif
