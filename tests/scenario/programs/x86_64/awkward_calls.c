/* System calls that return twice, late or never, and those of odd code. argv[1] names the case. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int pipe_ends[2];
static atomic_int reader, handled;
static sigjmp_buf place;
static bool is_cleaned;

/* A call that nothing else makes, and that says where it was made. */
TRACED static void mark(const char *where)
{
    CHECK(chdir(where) != 0);
}

static bool reader_sleeps(void)
{
    char path[64], text[8] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", reader);
    int file = open(path, O_RDONLY);
    bool is_read = read(file, text, sizeof text) > 0 && strncmp(text, "0 ", 2) == 0;
    close(file);
    return is_read;
}

static void clean(void *unused)
{
    (void)unused;
    is_cleaned = true;
}

static void *read_one(void *unused)
{
    char byte;
    long result = 0;
    (void)unused;
    pthread_cleanup_push(clean, NULL);
    if (!sigsetjmp(place, true)) {
        reader = (int)syscall(SYS_gettid);
        result = read(pipe_ends[0], &byte, 1) < 0 ? -errno : 1;
    }
    mark("after");
    pthread_cleanup_pop(0);
    return (void *)result; // NOLINT(performance-no-int-to-ptr)
}

static pthread_t start_reader(void)
{
    pthread_t thread;
    CHECK(pipe(pipe_ends) == 0 && pthread_create(&thread, NULL, read_one, NULL) == 0);
    while (!reader || !reader_sleeps())
        usleep(1000);
    return thread;
}

static void handle(int signal)
{
    mark("handler");
    handled++;
    if (signal == SIGUSR2)
        siglongjmp(place, 1);
}

static void interrupt(int signal, int flags, long expected)
{
    void *result;
    sigaction(signal, &(struct sigaction){.sa_handler = handle, .sa_flags = flags}, NULL);
    pthread_t thread = start_reader();
    pthread_kill(thread, signal);
    while (!handled)
        usleep(1000);
    CHECK(write(pipe_ends[1], "x", 1) == 1 && pthread_join(thread, &result) == 0);
    CHECK((long)result == expected);
}

static void cancel(void)
{
    void *result;
    pthread_t thread = start_reader();
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED && is_cleaned);
}

/* Each is cancelled at about the moment when it goes to sleep. */
static void cancel_many(void)
{
    CHECK(pipe(pipe_ends) == 0);
    for (int i = 0; i < 300; i++) {
        pthread_t thread;
        reader = 0;
        CHECK(pthread_create(&thread, NULL, read_one, NULL) == 0);
        while (!reader)
            sched_yield();
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
    }
}

static void *do_nothing(void *unused)
{
    mark("thread");
    handled++;
    return unused;
}

/* In musl, such a thread unmaps its own stack before it exits. */
static void detach(void)
{
    pthread_attr_t detached;
    pthread_t thread;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    CHECK(pthread_create(&thread, &detached, do_nothing, NULL) == 0);
    for (long others = 1; others; usleep(1000)) {
        char text[512] = "", *at = text;
        int file = open("/proc/self/stat", O_RDONLY);
        CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
        for (int field = 1; field < 20; field++)
            at = strchr(at, ' ') + 1;
        others = strtol(at, NULL, 10) - 1;
    }
}

static int be_child(void *unused)
{
    (void)unused;
    mark("clone");
    return 3;
}

static void expect_status(pid_t child, int wanted)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == wanted);
}

static void make_children(char *self)
{
    static char stack[65536];
    pid_t child = fork();
    if (!child)
        _exit(1);
    expect_status(child, 1);
    child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child)
        _exit(2);
    expect_status(child, 2);
    expect_status(clone(be_child, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL), 3);
    CHECK(posix_spawn(&child, self, NULL, NULL, (char *[]){self, "nothing", NULL}, NULL) == 0);
    expect_status(child, 0);
    execl("/nowhere", "nowhere", NULL);
    execl(self, self, "nothing", NULL);
}

static void *exec_self(void *self)
{
    execl(self, self, "nothing", NULL);
    return NULL;
}

static long (*generated)(void);

static void *call_generated(void *unused)
{
    char byte;
    CHECK(read(pipe_ends[0], &byte, 1) == 1 && generated() == getgid());
    return unused;
}

/* The other thread is asleep while the code is made. */
static void generate(void)
{
    /* mov $SYS_getegid, %eax; syscall; ret */
    static const unsigned char code[] = {0xb8, SYS_getegid, 0, 0, 0, 0x0f, 0x05, 0xc3};
    pthread_t thread;
    CHECK(pipe(pipe_ends) == 0 && pthread_create(&thread, NULL, call_generated, NULL) == 0);
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    generated = (long (*)(void))page;
    puts("ready");
    fflush(stdout);
    getchar();
    CHECK(generated() == getgid() && write(pipe_ends[1], "x", 1) == 1);
    CHECK(pthread_join(thread, NULL) == 0);
}

/* Its call is reached by falling through, by a jump, and skipped by a jump to just after it. */
void loop_on_call(void);
__asm__(".text\n.type loop_on_call, @function\nloop_on_call:\n"
        "    mov $3, %edx\n    mov $108, %eax\n"
        "1:  syscall\n"
        "2:  mov $108, %eax\n    dec %edx\n    jg 1b\n    jz 2b\n    ret\n"
        ".size loop_on_call, . - loop_on_call\n");

#ifdef WITHOUT_ROOM
/* Nothing comes before its instruction. */
void only_a_call(void);
__asm__(".text\n.type only_a_call, @function\nonly_a_call:\n    syscall\n    ret\n"
        ".size only_a_call, . - only_a_call\n");
#endif

static void tick(int signal)
{
    (void)signal;
    handled++;
    CHECK(syscall(SYS_getegid) >= 0);
}

/* Prints how many calls it and its handler have made. */
static void storm(void)
{
    long calls = 0;
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (; handled < 300; calls++)
        CHECK(syscall(SYS_geteuid) >= 0);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%ld %d\n", calls, handled);
}

int main(int count, char **words)
{
    pthread_t thread;
    const char *name = count > 1 ? words[1] : "";
#define IS(text) (strcmp(name, text) == 0)
    if (IS("restart"))
        interrupt(SIGUSR1, SA_RESTART, 1);
    else if (IS("interrupt"))
        interrupt(SIGUSR1, 0, -EINTR);
    else if (IS("longjmp"))
        interrupt(SIGUSR2, 0, 0);
    else if (IS("cancel"))
        cancel();
    else if (IS("cancel_many"))
        cancel_many();
    else if (IS("detach"))
        detach();
    else if (IS("children"))
        make_children(words[0]);
    else if (IS("thread_exec") && pthread_create(&thread, NULL, exec_self, words[0]) == 0)
        pause();
    else if (IS("generate"))
        generate();
    else if (IS("loop"))
        loop_on_call();
    else if (IS("storm"))
        storm();
#ifdef WITHOUT_ROOM
    __asm__ volatile("sub $128, %%rsp; mov $107, %%eax; call only_a_call; add $128, %%rsp"
                     :
                     :
                     : "rax", "rcx", "r11", "memory");
#endif
}
