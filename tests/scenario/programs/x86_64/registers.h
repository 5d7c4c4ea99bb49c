/* The C side of registers.S, for one source file of a program. */
#include <stdint.h>
#include <string.h>

struct state {
    uint64_t registers[15];
    uint64_t flags;
    uint64_t red_zone[16];
    uint64_t vectors[32];
} before, after;

/* Carry, parity, adjust, zero, sign, direction and overflow; and the two that are always set. */
enum {
    FREE_FLAGS = 0xcd5,
    FIXED_FLAGS = 0x202
};

void (*callee)(void);

void call_in_state(char *stack);

static void scramble(void)
{
    static uint64_t seed = 1;
    uint64_t words[sizeof(before) / 8];
    for (size_t i = 0; i < sizeof(words) / 8; i++) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        words[i] = seed ^ seed >> 32;
    }
    memcpy(&before, words, sizeof(before));
    before.flags = (before.flags & FREE_FLAGS) | FIXED_FLAGS;
}
