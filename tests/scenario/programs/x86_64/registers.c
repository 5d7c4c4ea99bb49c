/*
 * Checks that a call changes no register, flag or red-zone byte. argv[1] is the number of calls,
 * and argv[2] how many bytes of stack are left for each, which also sets its alignment.
 */
#include <sys/mman.h>

#include "check.h"
#include "registers.h"

enum {
    PAGE = 4096
};

void bystander(void);
int is_less(int, int);

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    char *guard = mmap(NULL, 17 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
    callee = bystander;
    for (int i = atoi(argv[1]); i > 0; i--) {
        scramble();
        call_in_state(guard + PAGE + atoi(argv[2]));
        CHECK(!memcmp(before.registers, after.registers, sizeof(before.registers)));
        CHECK(before.flags == after.flags);
        CHECK(!memcmp(before.red_zone, after.red_zone, sizeof(before.red_zone)));
        CHECK(!memcmp(before.vectors, after.vectors, sizeof(before.vectors)));
        int left = (int)before.registers[0], right = (int)before.registers[1];
        CHECK(is_less(left, right) == (left < right));
    }
    return 0;
}
