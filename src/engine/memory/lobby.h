/*
 * A new thread starts with a seat in its process's lobby: a block's header, with no ring. The lobby
 * lists spare blocks, and at its first hook the thread claims one by itself, with no system call.
 * So a thread that hits no probe never has a block.
 */
#ifndef ENGINE_MEMORY_LOBBY_H
#define ENGINE_MEMORY_LOBBY_H

#include "engine/memory/lane.h"

/* All zero is none. */
struct lobby {
    struct block *block; /* whose memory it is in */
    struct block *seats;
    pid_t pid;
    /* As the target has them. One that has been claimed stays until the tracer has seen that. */
    struct lane *spares[LOBBY_SEATS];
    size_t spare_count;
    size_t
        waiting; /* threads that are not known to have claimed; there is to be a spare for each */
};

void lobby_open(struct lobby *lobby, struct block *block, pid_t pid);
/* NULL if all are taken. It is free again once its `taken` is cleared. */
struct block *lobby_take_seat(struct lobby *lobby, struct live_address control, pid_t tid);
void lobby_add_spare(struct lobby *lobby, struct lane *lane);

/* Takes a claimed spare off the list, and gives its claimant. NULL if there is none. */
struct lane *lobby_take_claimed(struct lobby *lobby, pid_t *tid);
/*
 * Whether a block that was taken off the list is the seat's. A thread and its untraced child may
 * each claim one at once, and then both use the one that was noted in the seat first.
 */
bool lobby_confirm_claim(const struct lobby *lobby, struct block *seat, const struct block *block);
/* Claims a spare for a thread that is stopped. */
void lobby_claim_for(struct lobby *lobby, pid_t tid);

/* For a process that is let go: its threads may yet use any of the blocks. */
void lobby_give_away(struct lobby *lobby);
void lobby_close(struct lobby *lobby);

#endif
