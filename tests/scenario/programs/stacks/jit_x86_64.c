/* Calls `target` through generated code that a perf map file names. Prints the file's path. */
#include "check.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

TRACED void target(void)
{
    BARRIER();
}

int main(int argc, char **argv)
{
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, code, sizeof code);

    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    CHECK(map);
    fprintf(map, "%lx 40 replaced\n%lx %zx generated code\n", (long)page, (long)page, sizeof code);
    CHECK(fflush(map) == 0);
    if (argc > 1 && argv[1][0] == 'e')
        CHECK(ftruncate(fileno(map), 1L << 40) == 0); /* an endless line */
    else if (argc > 1)
        CHECK(fchown(fileno(map), atoi(argv[1]), -1) == 0);
    fclose(map);
    puts(path);

    ((void (*)(void (*)(void)))page)(target);
    return 0;
}
