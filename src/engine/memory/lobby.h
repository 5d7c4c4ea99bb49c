/*
 * A new thread starts in its process's lobby: a block without a ring, which lists spare blocks. At
 * its first hook the thread claims one of those by itself. So a thread that hits no probe never has
 * a block, and the reader need not wait for the tracer to learn whose a ring is.
 */
#ifndef ENGINE_MEMORY_LOBBY_H
#define ENGINE_MEMORY_LOBBY_H

#include "engine/memory/lane.h"

/* All zero is none. */
struct lobby {
    struct block *block;
    pid_t pid;
    bool is_impossible;
    /* As the block lists them. One that has been claimed stays until the tracer has seen that. */
    struct lane *spares[LOBBY_SPARES];
    size_t spare_count;
    size_t waiting; /* threads that are not known to have claimed; never more than the spares */
};

void lobby_open(struct lobby *lobby, struct block *block, struct live_address control, pid_t pid);
void lobby_add_spare(struct lobby *lobby, struct lane *lane);

/* Takes a claimed spare off the list, and gives its claimant. NULL if there is none. */
struct lane *lobby_take_claimed(struct lobby *lobby, pid_t *tid);
/* Claims a spare for a thread that is stopped. */
void lobby_claim_for(struct lobby *lobby, pid_t tid);

/* For a process that is let go: its threads may yet use any of the blocks. */
void lobby_give_away(struct lobby *lobby);
void lobby_close(struct lobby *lobby);

#endif
