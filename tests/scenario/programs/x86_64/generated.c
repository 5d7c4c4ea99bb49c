/*
 * Runs generated functions from many states, and prints a digest of what each leaves behind. With
 * an argument it prints instead each site's offset, and in a counting build how often the site ran.
 */
#include "check.h"
#include "registers.h"

enum {
    STATES = 20,
    FUEL = 12,
    R10 = 9,
    R11 = 10
};

extern void (*const functions[])(void);
extern const int function_count, site_count, site_offsets[];
extern long site_hits[];

uint64_t memory[8];
int fuel;

static char stack[1 << 16] __attribute__((aligned(16)));

static uint64_t digest(uint64_t value, const uint64_t *words, size_t size)
{
    for (size_t i = 0; i < size / 8; i++)
        value = (value ^ words[i] ^ value >> 29) * 0x100000001b3;
    return value;
}

static uint64_t outcome(void (*function)(void))
{
    uint64_t value = 0;
    for (int i = 0; i < STATES; i++) {
        scramble();
        fuel = FUEL;
        callee = function;
        call_in_state(stack + sizeof(stack) - 64);
        /* These two hold addresses, which differ from run to run. */
        after.registers[R10] = after.registers[R11] = 0;
        value = digest(value, after.registers, sizeof(after.registers));
        value = digest(value, &after.flags, sizeof(after.flags));
        value = digest(value, after.vectors, sizeof(after.vectors));
        value = digest(value, memory, sizeof(memory));
    }
    return value;
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int i = 0; i < function_count; i++) {
        uint64_t value = outcome(functions[i]);
        if (argc == 1)
            printf("f%d %016lx\n", i, value);
    }
    for (int i = 0; argc > 1 && i < site_count; i++)
        printf("%d %ld\n", site_offsets[i], site_hits[i]);
    return 0;
}
