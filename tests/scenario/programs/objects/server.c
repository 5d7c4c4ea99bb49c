/*
 * Prints "ready", then for each line of input calls `serve` 20 times and prints "done". Before
 * that, according to its argument, it lets its first thread exit, or moves its code out of its file
 * as loaders for huge pages do.
 */
#include "check.h"

#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) void serve(void)
{
    for (volatile long i = 0; i < 3000000; i++)
        continue;
}

static void *answer(void *unused)
{
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
        for (int i = 0; i < 20; i++)
            serve();
        puts("done");
        fflush(stdout);
    }
    exit(0);
    return unused;
}

static int move_code(struct dl_phdr_info *program, size_t unused, void *how)
{
    (void)unused;
    const ElfW(Phdr) *segment = program->dlpi_phdr;
    while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
        segment++;
    uintptr_t start = program->dlpi_addr + segment->p_vaddr;
    char *code = (char *)(start & -4096);
    size_t size = ((start + segment->p_memsz + 4095) & -4096) - (uintptr_t)code;
    if (!strcmp(how, "memfd")) {
        int fd = memfd_create("huge", 0);
        CHECK(write(fd, code, size) == (ssize_t)size);
        CHECK(mmap(code, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) == code);
    } else {
        char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(copy, code, size);
        CHECK(!mprotect(copy, size, PROT_READ | PROT_EXEC));
        CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
    }
    return 1;
}

int main(int count, char **arguments)
{
    if (count > 1 && !strcmp(arguments[1], "leaderless")) {
        pthread_t thread;
        pthread_create(&thread, NULL, answer, NULL);
        pthread_exit(NULL);
    }
    if (count > 1)
        dl_iterate_phdr(move_code, arguments[1]);
    answer(NULL);
}
