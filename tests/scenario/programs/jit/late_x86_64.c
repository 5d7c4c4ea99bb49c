/*
 * Runs two generated loops, one after the other, and names them only as it exits: in a perf map,
 * in a jitdump file, or not at all. For a jitdump file, both have the same address.
 */
#include "check.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* push %rbp; mov %rsp, %rbp; 1: nop; nop; dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x90, 0x90, 0x48,
                                     0xff, 0xcf, 0x75, 0xf9, 0x5d, 0xc3};
static const char names[2][8] = {"first", "second"};

static uint64_t time_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

TRACED void run(char *place)
{
    memcpy(place, code, sizeof code);
    for (uint64_t end = time_of(CLOCK_THREAD_CPUTIME_ID) + 100000000;
         time_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        ((void (*)(long))place)(1000000);
}

static void write_dump(FILE *file, char *places[2], const uint64_t times[2])
{
    uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, getpid()};
    fwrite(header, sizeof header, 1, file);
    for (int i = 0; i < 2; i++) {
        uint64_t at = (uint64_t)places[i];
        uint64_t lines[] = {2 | 56ULL << 32, times[i], at, 1, at, 10 + i, 0};
        memcpy(&lines[6], "a.toy", 6);
        fwrite(lines, sizeof lines, 1, file);
        uint64_t load[] = {(64 + sizeof code) << 32, times[i], 0, at, at, sizeof code, i, 0};
        memcpy(&load[7], names[i], sizeof names[i]);
        fwrite(load, sizeof load, 1, file);
        fwrite(code, sizeof code, 1, file);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    int is_dump = strcmp(argv[1], "dump") == 0;
    char path[64], *places[2];
    snprintf(path, sizeof path, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    if (is_dump)
        CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                   open(path, O_RDWR | O_CREAT, 0644), 0) != MAP_FAILED);
    places[0] =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(places[0] != MAP_FAILED);
    places[1] = places[0] + (is_dump ? 0 : 64);
    uint64_t times[2];
    for (int i = 0; i < 2; i++) {
        prctl(PR_SET_NAME, names[i]);
        times[i] = time_of(CLOCK_MONOTONIC);
        run(places[i]);
    }
    if (strcmp(argv[1], "none") == 0)
        return 0;
    FILE *file = fopen(path, "w");
    CHECK(file);
    if (is_dump)
        write_dump(file, places, times);
    for (int i = 0; !is_dump && i < 2; i++)
        fprintf(file, "%lx %zx %s\n", (long)places[i], sizeof code, names[i]);
    puts(path);
    return fclose(file);
}
