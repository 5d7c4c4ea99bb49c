/* What a run needs from each of its sources. Every call comes from the thread that reads. */
#ifndef SOURCE_SOURCE_H
#define SOURCE_SOURCE_H

#include "target/setup.h"

struct source {
    const struct source_operations *operations;
    /* It cannot tell when the target is gone, so the run stops it once the others have ended. */
    bool blind_to_target;
    bool is_attached;
};

struct source_operations {
    struct sonde_error *(*attach)(struct source *source);
    /*
     * Optional, both. Attaching and letting go take time, so all sources are told at one moment to
     * begin reporting, and at another to end. `stop` follows the second, with no read between.
     */
    void (*open_window)(struct source *source);
    void (*close_window)(struct source *source);
    /* Optional. Once the command is released: waits until its own code is about to run. */
    struct sonde_error *(*await_start)(struct source *source);
    /*
     * Fills a zeroed batch without waiting. The watermark must advance while nothing happens.
     * The batch is marked last when the target is gone, or after `stop`, once all is delivered.
     */
    struct sonde_error *(*read)(struct source *source, struct batch *out);
    /* Lets the target go. Called once. */
    void (*stop)(struct source *source);
    /* Optional. After the last batch: appends the processes that it followed to the end. */
    void (*list_processes)(struct source *source, pid_list *out);
    void (*destroy)(struct source *source);

    /* Optional, both: change the probes between two reads. The definition is only borrowed. */
    struct sonde_error *(*add_probe)(struct source *source, const char *definition);
    /* Returns how many of the points, which are in order, were its own and still armed. */
    size_t (*remove_points)(struct source *source, const uint32_t *points, size_t count);
};

/* Checks what it can before there is a target. Leaves `*out` NULL if nothing asks for it. */
typedef struct sonde_error *source_factory(const struct run_setup *setup, struct source **out);

#endif
