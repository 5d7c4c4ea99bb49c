/* Keeps a value of its own behind %gs, as Wine does. */
#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

static long value = 42;

TRACED long load(void)
{
    long result;
    __asm__ volatile("mov %%gs:0, %0" : "=r"(result));
    return result;
}

int main(void)
{
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, &value) == 0);
    CHECK(load() == 42);
    return 0;
}
