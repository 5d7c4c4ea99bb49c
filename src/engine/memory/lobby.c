#include "engine/memory/lobby.h"

#include "arch/ticks.h"

/* Seats follow the list of spares. The smallest ring has room for them all. */
#define SEAT_SIZE 1024
_Static_assert(sizeof(struct thread_block) <= SEAT_SIZE, "a seat");
_Static_assert(LOBBY_SEATS * sizeof(uint64_t) <= SEAT_SIZE, "the list");

/* It is in the block's ring, since the rest has to be as its next thread expects it. */
static volatile uint64_t *list_of(const struct lobby *lobby)
{
    return (volatile uint64_t *)lobby->block->ring;
}

static uint64_t address_of(const struct lobby *lobby)
{
    const struct block *block = lobby->block;
    return block->address.value + (uint64_t)(block->ring - (uint8_t *)block->header);
}

void lobby_open(struct lobby *lobby, struct block *block, pid_t pid)
{
    *lobby = (struct lobby){block, NEW_ARRAY(struct block, LOBBY_SEATS), .pid = pid};
    memset(block->ring, 0, SEAT_SIZE);
    for (size_t i = 0; i < LOBBY_SEATS; i++) {
        struct block *seat = &lobby->seats[i];
        seat->ring = block->ring + (i + 1) * SEAT_SIZE;
        seat->header = (struct thread_block *)seat->ring;
        seat->address.value = address_of(lobby) + (i + 1) * SEAT_SIZE;
    }
}

struct block *lobby_take_seat(struct lobby *lobby, struct live_address control, pid_t tid)
{
    for (struct block *seat = lobby->seats; seat < lobby->seats + LOBBY_SEATS; seat++) {
        if (seat->taken)
            continue;
        seat->taken = true;
        block_reset(seat, control, BLOCK_IS_SEAT);
        seat->header->claimant = (uint64_t)tid;
        seat->header->lobby = address_of(lobby);
        return seat;
    }
    return NULL;
}

void lobby_add_spare(struct lobby *lobby, struct lane *lane)
{
    size_t place = lobby->spare_count++;
    lobby->spares[place] = lane;
    __atomic_store_n(&lane->block->header->claimant, address_of(lobby), __ATOMIC_RELEASE);
    __atomic_store_n(&list_of(lobby)[place], lane->block->address.value, __ATOMIC_RELEASE);
}

/* The last takes its place. A thread that is searching may miss that one, and then tries again. */
struct lane *lobby_take_claimed(struct lobby *lobby, pid_t *tid)
{
    for (size_t place = 0; place < lobby->spare_count; place++) {
        struct lane *lane = lobby->spares[place];
        uint64_t claimant = lane->block->header->claimant;
        if (claimant == address_of(lobby))
            continue;
        size_t last = --lobby->spare_count;
        lobby->spares[place] = lobby->spares[last];
        list_of(lobby)[place] = lobby->spares[last]->block->address.value;
        list_of(lobby)[last] = 0;
        *tid = (pid_t)claimant;
        return lane;
    }
    return NULL;
}

bool lobby_confirm_claim(const struct lobby *lobby, struct block *seat, const struct block *block)
{
    uint64_t first = 0;
    if (__atomic_compare_exchange_n(&seat->header->claimed_block, &first, block->address.value,
                                    false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return true;
    for (size_t place = 0; place < lobby->spare_count; place++)
        if (lobby->spares[place]->block->address.value == first)
            return false;
    return true;
}

void lobby_claim_for(struct lobby *lobby, pid_t tid)
{
    for (size_t place = 0; place < lobby->spare_count; place++) {
        uint64_t unclaimed = address_of(lobby);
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
    if (!lobby->block)
        return;
    lobby->block->given_away = true;
    for (size_t i = 0; i < LOBBY_SEATS; i++)
        if (lobby->seats[i].taken)
            give_away(&lobby->seats[i]);
    for (size_t place = 0; place < lobby->spare_count; place++)
        give_away(lobby->spares[place]->block);
}

void lobby_close(struct lobby *lobby)
{
    for (size_t place = 0; place < lobby->spare_count; place++)
        lobby->spares[place]->ended_ticks = ticks_now();
    if (lobby->block)
        lobby->block->taken = false;
    free(lobby->seats);
    *lobby = (struct lobby){0};
}
