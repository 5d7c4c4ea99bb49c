#include "engine/memory/lobby.h"

#include "arch/ticks.h"

void lobby_open(struct lobby *lobby, struct block *block, struct live_address control, pid_t pid)
{
    *lobby = (struct lobby){.block = block, .pid = pid};
    block_reset(block, control, BLOCK_IS_SHARED | BLOCK_IS_LOBBY);
    block->header->limit = 0;
}

void lobby_add_spare(struct lobby *lobby, struct lane *lane)
{
    size_t place = lobby->spare_count++;
    lobby->spares[place] = lane;
    __atomic_store_n(&lane->block->header->claimant, lobby->block->address.value, __ATOMIC_RELEASE);
    __atomic_store_n(&lobby->block->header->spares[place], lane->block->address.value,
                     __ATOMIC_RELEASE);
}

/* The last takes its place. A thread that is searching may miss that one, and then tries again. */
struct lane *lobby_take_claimed(struct lobby *lobby, pid_t *tid)
{
    for (size_t place = 0; place < lobby->spare_count; place++) {
        struct lane *lane = lobby->spares[place];
        uint64_t claimant = lane->block->header->claimant;
        if (claimant == lobby->block->address.value)
            continue;
        size_t last = --lobby->spare_count;
        lobby->spares[place] = lobby->spares[last];
        lobby->block->header->spares[place] = lobby->spares[last]->block->address.value;
        lobby->block->header->spares[last] = 0;
        *tid = (pid_t)claimant;
        return lane;
    }
    return NULL;
}

void lobby_claim_for(struct lobby *lobby, pid_t tid)
{
    for (size_t place = 0; place < lobby->spare_count; place++) {
        uint64_t unclaimed = lobby->block->address.value;
        if (__atomic_compare_exchange_n(&lobby->spares[place]->block->header->claimant, &unclaimed,
                                        (uint64_t)tid, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            return;
    }
}

static void give_away(struct block *block)
{
    block->given_away = true;
    block->header->flags |= BLOCK_IS_QUIET;
}

void lobby_give_away(struct lobby *lobby)
{
    if (lobby->block)
        give_away(lobby->block);
    for (size_t place = 0; place < lobby->spare_count; place++)
        give_away(lobby->spares[place]->block);
}

void lobby_close(struct lobby *lobby)
{
    for (size_t place = 0; place < lobby->spare_count; place++)
        lobby->spares[place]->ended_ticks = ticks_now();
    if (lobby->block)
        lobby->block->taken = false;
    *lobby = (struct lobby){0};
}
