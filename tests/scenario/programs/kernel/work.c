/* Does a known amount of each thing that the kernel can count: work VERB COUNT [VERB COUNT]... */
#include "check.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

/* Nothing else reads this many bytes at once. */
#define READ_SIZE 4321
#define PAGE 4096
#define QUEUE_KEY 0x50de

struct note {
    long number;
    const char *text;
    short marks[3];
};

volatile long watched;

TRACED void spin_inner(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

/* For `count` milliseconds of CPU time. */
TRACED void spin(long count)
{
    struct timespec now;
    long until = -1;
    for (;; spin_inner()) {
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        long milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1000000;
        if (until < 0)
            until = milliseconds + count;
        if (milliseconds >= until)
            return;
    }
}

TRACED void read_once(int fd)
{
    static char bytes[READ_SIZE];
    CHECK(read(fd, bytes, sizeof bytes) == READ_SIZE);
}

TRACED void reads(long count)
{
    int fd = open("/dev/zero", O_RDONLY);
    while (count--)
        read_once(fd);
    close(fd);
}

TRACED void faults(long count)
{
    char *pages = mmap(0, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++)
        ((volatile char *)pages)[i * PAGE] = 1;
}

TRACED void sleeps(long count)
{
    while (count--)
        usleep(2000);
}

TRACED void writes(long count)
{
    while (count--)
        watched = count;
}

TRACED void calls(long count)
{
    while (count--)
        syscall(SYS_getppid);
}

TRACED void fails(long count)
{
    while (count--)
        CHECK(syscall(SYS_openat, AT_FDCWD, "/no/such/file", O_RDONLY) < 0);
}

TRACED long take_note(const struct note *note, int index)
{
    BARRIER();
    return note && index % 4 != 3 ? note->number + index : -1;
}

/* The fourth of every four is behind a pointer that leads nowhere. */
TRACED void notes(long count)
{
    for (int i = 0; i < count; i++) {
        struct note note = {100 + i, i % 2 ? "odd" : "even", {1, 2, (short)-i}};
        take_note(i % 4 == 3 ? (const struct note *)0x10000 : &note, i);
    }
}

TRACED void take_texts(const char *first, const char *second)
{
    syscall(SYS_rename, first, second);
}

/* Two strings: one of `count` letters, and one of `count` % 5000. No file has such a name. */
TRACED void texts(long count)
{
    static char letters[8000];
    memset(letters, 'x', sizeof letters - 1);
    const char *end = letters + sizeof letters - 1;
    take_texts(end - count, end - count % 5000);
}

/* Of a folder with an empty name, and of one whose name is at an address that leads nowhere. */
TRACED void removals(long count)
{
    char empty[] = "";
    while (count--)
        CHECK(syscall(SYS_rmdir, empty) < 0 && syscall(SYS_rmdir, 0x10000L) < 0);
}

TRACED long tiny(long number)
{
    return number + 1;
}

TRACED void tinies(long count)
{
    for (long done = 0; done < count;)
        done = tiny(done);
    BARRIER();
}

TRACED void turns(long count)
{
    while (count--) {
        watched = tiny(count);
        tinies(1);
    }
}

TRACED void hops(long count)
{
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (int cpu = sched_getcpu(); count--;) {
        do
            cpu = (cpu + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, &allowed));
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    }
}

static struct {
    long type;
    char text[100];
} message = {.type = 1};

/* The kernel keeps each in one block, which outlives the process. */
static void sends(long count)
{
    int queue = msgget(QUEUE_KEY, IPC_CREAT | 0600);
    while (count--)
        CHECK(msgsnd(queue, &message, sizeof message.text, IPC_NOWAIT) == 0);
}

static void receives(long count)
{
    int queue = msgget(QUEUE_KEY, 0);
    while (count--)
        CHECK(msgrcv(queue, &message, sizeof message.text, 0, 0) == sizeof message.text);
}

/* The kernel copies a value of `size` bytes, and only then finds that no file can have it. */
static void copies(long size)
{
    static char value[1 << 16];
    CHECK(setxattr(".", "no.such", value, size, 0) < 0);
}

/* Says that it is there, and waits for a line. */
static void await(long count)
{
    printf("%ld\n", (long)gettid());
    fflush(stdout);
    for (char byte; count && read(0, &byte, 1) == 1;)
        count -= byte == '\n';
}

/* Stops or continues its parent, which is the tracer. */
static void tell(long number)
{
    kill(getppid(), (int)number);
}

static const struct {
    const char *name;
    void (*run)(long count);
} verbs[] = {{"spin", spin},         {"reads", reads},      {"faults", faults}, {"sleeps", sleeps},
             {"writes", writes},     {"calls", calls},      {"fails", fails},   {"notes", notes},
             {"hops", hops},         {"await", await},      {"tell", tell},     {"tinies", tinies},
             {"turns", turns},       {"texts", texts},      {"sends", sends},   {"copies", copies},
             {"receives", receives}, {"removals", removals}};

/* `thread` and `child` do the rest of the words, and then so does the one that started them. */
static void *run(void *data)
{
    for (char **words = data; words[0]; words += 2) {
        pthread_t thread;
        if (strcmp(words[0], "thread") == 0) {
            CHECK(pthread_create(&thread, NULL, run, words + 2) == 0);
            pthread_join(thread, NULL);
        } else if (strcmp(words[0], "child") == 0 && fork() != 0) {
            wait(NULL);
        }
        for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++) {
            if (strcmp(words[0], verbs[i].name) == 0)
                verbs[i].run(atol(words[1]));
        }
    }
    return NULL;
}

int main(int count, char **words)
{
    CHECK(count % 2 == 1);
    run(words + 1);
    BARRIER();
    return 0;
}
