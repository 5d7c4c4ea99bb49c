/*
 * The controller's side of a running script: the two stores of runtime/script/store.h, and a block
 * in which it runs BEGIN, END, intervals and the clauses for events. For one thread at a time.
 */
#ifndef SOURCE_SCRIPT_MACHINE_H
#define SOURCE_SCRIPT_MACHINE_H

#include "engine/reader/tick_clock.h"
#include "runtime/script/store.h"
#include "script/compile/program.h"
#include "stream/event.h"

typedef VECTOR(uint64_t) word_vector;

/*
 * Something that is to be printed or run. It waits in a queue, so that no map stays locked while
 * the output is slow. Its words follow it there.
 */
struct deed {
    uint64_t action;         /* the number of a struct script_action */
    uint64_t time;           /* at which it was queued, if `stacks_lag`; else 0 */
    uint64_t argument_words; /* these come first */
    uint64_t entry_words;    /* of a map: the identity, the key and the value of each entry */
    uint64_t words[];
};

/* What keeps entries of maps elsewhere, as the kernel does. */
struct machine_partner {
    /* Adds what it has added up to the machine's maps. */
    void (*gather)(struct machine_partner *partner);
    /* The first gives the machine a copy of a map, and the second takes the changes back. */
    void (*pull)(struct machine_partner *partner, const struct script_map *map);
    void (*push)(struct machine_partner *partner, const struct script_map *map);
};

struct machine {
    struct script *script;
    struct catalog *catalog;
    void *memory; /* of its block */
    struct script_thread *thread;
    struct store_header *shared;
    int shared_fd;        /* or -1 if no process is to have that store */
    bool has_forced_lock; /* it has taken one from a thread that would not let go */

    struct machine_partner *partner; /* or NULL */
    bool is_live;                    /* else it has only the times of a recording */
    struct tick_clock clock;
    uint64_t steering_due;

    const struct event *event; /* in hand, or NULL */
    uint64_t time;             /* of that event; in a recording, also of the other clauses */
    /* A map may have a stack whose frames are still in a ring. They are read by the same time. */
    bool stacks_lag;
    word_vector deeds;
    size_t queued_before; /* the clause in hand began */
    struct map troubles;  /* how often each has come up, by its spot and its kind */
    /* Has only the script's stacks, of `catalog`'s frames. A recording numbers its own stacks. */
    struct catalog *stacks;
    struct map plain_stacks; /* the answers of machine_plain_stack */
};

/* stores.c */

/* `shared_size` is 0 if no clause runs in a process. The machine must be freed in any case. */
struct sonde_error *machine_open(struct machine *machine, struct script *script,
                                 struct catalog *catalog, bool is_live, uint64_t shared_size);
void machine_free(struct machine *machine);

/*
 * How many bytes of the shared store a process is to map. If it has few addresses to spare, the
 * store takes no more memory than that from now on. For the tracer's thread.
 */
uint64_t machine_fit_store(struct machine *machine, pid_t pid);

/* clock.c */

/* For machine_open, in a live run. */
void machine_start_clock(struct machine *machine);
/* The time as the script knows it. */
uint64_t machine_now(const struct machine *machine);
/* Keeps that time near to CLOCK_MONOTONIC, without a step. Due often in a live run. */
void machine_steer_clock(struct machine *machine);

/* locks.c */

/* Keeps the target's threads out of a map, or copies the partner's. Others need nothing. */
void machine_lock(struct machine *machine, uint16_t map);
void machine_unlock(struct machine *machine, uint16_t map);

/* deeds.c */

void machine_empty_map(struct machine *machine, uint16_t map, bool keeps_keys);
/* Queues a deed, or clears or zeroes a map at once. Its map, if it has one, must be locked. */
void machine_act(struct machine *machine, uint32_t action, const uint64_t *words, uint64_t count);

/* host.c */

/* A program as script_interpret takes it. The caller frees it. */
struct script_task *machine_task_for(const struct script_program *program);
/* For the machine's event and time. The program's inputs must be in their slots. */
void machine_run(struct machine *machine, const struct script_task *task);

void machine_count_trouble(struct machine *machine, uint32_t trouble, uint64_t count);

/* The one in `stacks` with `depth` frames of the catalog's stack, less inlined and kernel ones. */
uint32_t machine_plain_stack(struct machine *machine, uint32_t stack, uint32_t depth);

#endif
