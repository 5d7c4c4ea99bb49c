#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

extern int word;
int relative_load(void), relative_vector(void), *relative_address(void), short_branch(int);
int with_loop(int, int, int, long), with_jrcxz(int, int, int, long);
void relative_store(void), return_address(void);
long direct_call(void), register_call(void (*)(void)), memory_call(void);
long stack_call(void (*)(void)), system_call(int);

int main(void)
{
    for (int i = 0; i < 4; i++) {
        word = i;
        CHECK(relative_load() == i);
        relative_store();
        CHECK(word == 1234 && relative_address() == &word && relative_vector() == 2);
        CHECK(short_branch(i - 2) == (i < 2 ? 2 : 1));
        CHECK(with_loop(0, 0, 0, i) == (i == 1 ? 1 : i + 99));
        CHECK(with_jrcxz(0, 0, 0, i) == (i ? 1 : 2));
        CHECK(direct_call() == 0 && memory_call() == 0);
        CHECK(register_call(return_address) == 0 && stack_call(return_address) == 0);
        CHECK(system_call(SYS_getpid) == getpid());
    }
    return 0;
}
