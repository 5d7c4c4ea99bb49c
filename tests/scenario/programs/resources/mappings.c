/* Maps and unmaps memory in the way that its argument names. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP __attribute__((noinline)) static void
#define PAGE 4096L
#define USABLE (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define MAP(place, size, protection, flags) must(mmap(place, size, protection, flags, -1, 0))

static char *must(void *result)
{
    if (result == MAP_FAILED) {
        perror("mappings");
        exit(1);
    }
    return result;
}

STEP round_up(void)
{
    MAP(NULL, 1, USABLE, PRIVATE);
    munmap(MAP(NULL, 2 * PAGE, USABLE, PRIVATE), PAGE + 1);
}

STEP cut_a_hole(void)
{
    char *start = MAP(NULL, 10 * PAGE, USABLE, PRIVATE);
    munmap(start + 2 * PAGE, 3 * PAGE);
    munmap(start + 1, PAGE);
}

STEP lay_over(char *place)
{
    MAP(place, 4 * PAGE, USABLE, PRIVATE | MAP_FIXED);
}

STEP reserve(void)
{
    char *start = MAP(NULL, 100 * PAGE, PROT_NONE, PRIVATE);
    for (int i = 0; i < 10; i++)
        mprotect(start + i * PAGE, PAGE, USABLE);
    lay_over(start + 20 * PAGE);
    munmap(start + 18 * PAGE, 3 * PAGE);
}

STEP grow(char *old)
{
    must(
        mremap(must(mremap(old, 2 * PAGE, 300 * PAGE, MREMAP_MAYMOVE)), 300 * PAGE, 200 * PAGE, 0));
}

STEP map_for_growing(char **out)
{
    *out = MAP(NULL, 2 * PAGE, USABLE, PRIVATE);
}

STEP map_file(const char *path)
{
    int fd = open(path, O_RDONLY);
    must(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
    close(fd);
}

STEP attach_segment(void)
{
    int id = shmget(IPC_PRIVATE, 5 * PAGE - 1, 0600);
    must(shmat(id, NULL, 0));
    shmdt(must(shmat(id, NULL, 0)));
    shmctl(id, IPC_RMID, NULL);
}

STEP move_break(void)
{
    must(sbrk(8 * PAGE));
    must(sbrk(-3 * PAGE));
}

STEP ask_too_much(void)
{
    if (mmap(NULL, 1UL << 60, USABLE, PRIVATE, -1, 0) != MAP_FAILED)
        exit(1);
}

STEP do_at_random(unsigned seed)
{
    enum {
        PAGES = 512
    };
    char *area = MAP(NULL, PAGES * PAGE, PROT_NONE, PRIVATE);
    for (int i = 0; i < 2000; i++) {
        char *place = area + rand_r(&seed) % (PAGES - 16) * PAGE;
        long size = 1 + rand_r(&seed) % (16 * PAGE);
        int protection = rand_r(&seed) % 2 ? USABLE : PROT_NONE, way = rand_r(&seed) % 3;
        if (way == 0)
            MAP(place, size, protection, PRIVATE | MAP_FIXED);
        else if (way == 1)
            munmap(place, size);
        else if (msync(place, size, MS_ASYNC) == 0)
            mprotect(place, size, protection);
    }
    printf("area %lx %lx\n", (long)area, (long)area + PAGES * PAGE);
}

static void *churn(void *unused)
{
    for (int i = 0; i < 2000; i++) {
        char *start = MAP(NULL, PAGE, USABLE, PRIVATE);
        munmap(must(mremap(start, PAGE, 9 * PAGE, MREMAP_MAYMOVE)), 9 * PAGE);
    }
    return unused;
}

/* Stays until its input ends. */
STEP fill(char *start, long size)
{
    memset(start, 1, size);
    puts("filled");
    fflush(stdout);
    getchar();
}

/* The last block keeps the allocator from giving the others back. */
STEP fragment(long size)
{
    enum {
        BLOCK = 1000
    };
    void **newest = NULL;
    for (long i = 0; i < size / BLOCK; i++) {
        void **block = memset(malloc(BLOCK), 1, BLOCK);
        *block = newest;
        newest = block;
    }
    for (void **block = *newest, **older; block; block = older) {
        older = *block;
        free(block);
    }
    fill((char *)newest, BLOCK);
}

static void print_maps(void)
{
    static char text[1 << 16];
    int fd = open("/proc/self/maps", O_RDONLY);
    for (long size; (size = read(fd, text, sizeof text)) > 0;)
        fwrite(text, 1, size, stdout);
}

int main(int argc, char **argv)
{
    static char buffer[1 << 16];
    const char *way = argc > 1 ? argv[1] : "";
    const long large = 64L << 20;
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    if (strcmp(way, "wait") == 0) {
        char *early = MAP(NULL, PAGE, USABLE, PRIVATE);
        puts("ready");
        fflush(stdout);
        getchar();
        munmap(early, PAGE);
        move_break();
    } else if (strcmp(way, "fork") == 0) {
        if (!fork())
            move_break();
        wait(NULL);
    } else if (strcmp(way, "all") == 0) {
        char *small;
        round_up();
        cut_a_hole();
        reserve();
        map_for_growing(&small);
        grow(small);
        map_file(argv[0]);
        attach_segment();
        move_break();
        ask_too_much();
    } else if (strcmp(way, "random") == 0) {
        do_at_random(atoi(argv[2]));
        print_maps();
    } else if (strcmp(way, "threads") == 0) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, churn, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    } else if (strcmp(way, "mapped") == 0) {
        fill(MAP(NULL, large, USABLE, PRIVATE), large);
    } else if (strcmp(way, "allocated") == 0) {
        fill(malloc(large), large);
    } else if (strcmp(way, "fragmented") == 0) {
        fragment(large);
    } else if (strcmp(way, "busy") == 0) {
        for (int i = 0; i < 1000000; i++) {
            void *volatile block = malloc(32);
            free(block);
        }
    }
    return 0;
}
