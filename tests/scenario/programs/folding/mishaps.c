/*
 * Things that happen to a thread while it has hits in its table. Each prints how often it called
 * `pay`.
 *
 *   mishaps untraced|untraced-first|untraced-orphan|unmap|threads|filter|unseen-filter
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "check.h"

#define THREADS 100
#define FIBER_STACK 65536

static long calls;
static pthread_barrier_t start;

TRACED long pay(long amount)
{
    __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
    return amount + 2;
}

TRACED long order(long amount)
{
    long paid = pay(amount);
    BARRIER();
    return paid;
}

static void pay_often(long times, long sign)
{
    for (long i = 0; i < times; i++)
        CHECK(order(sign * i) == (sign * i) + 2);
}

/* Not through the C library, where sonde would see it. */
static long fork_untraced(void)
{
    long child;
    __asm__ volatile("syscall"
                     : "=a"(child)
                     : "a"(SYS_clone), "D"(CLONE_UNTRACED | SIGCHLD), "S"(0)
                     : "rcx", "r11", "memory");
    return child;
}

/* Neither has hit a probe or loaded a library before. */
static void *follow_an_untraced_child(void *unused)
{
    int status;
    long child = fork_untraced();
    CHECK(!child || (waitpid((pid_t)child, &status, 0) == child && status == 0));
    CHECK(dlopen("libm.so.6", RTLD_NOW));
    pay_often(3, 1);
    if (!child)
        _exit(0);
    return unused;
}

/* The orphan starts once every process that may write to `gate` has closed it. */
static int gate[2], answer[2];

static void *leave_an_untraced_child(void *unused)
{
    char byte;
    if (fork_untraced())
        return unused;
    CHECK(close(gate[1]) == 0 && read(gate[0], &byte, 1) == 0);
    pay_often(3, 1);
    _exit(write(answer[1], "!", 1) != 1);
}

/* Other processes take over whatever the orphan's parent had, and fill it with records. */
static void outlive_an_untraced_childs_parent(void)
{
    char byte;
    CHECK(pipe(gate) == 0 && pipe(answer) == 0);
    if (!fork()) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, leave_an_untraced_child, NULL) == 0);
        _exit(pthread_join(thread, NULL));
    }
    CHECK(wait(NULL) > 0);
    usleep(200000);
    for (int i = 0; i < 12; i++) {
        if (!fork()) {
            pay_often(2000, 1);
            usleep(200000);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
    CHECK(close(gate[1]) == 0 && close(answer[1]) == 0);
    calls = read(answer[0], &byte, 1);
}

static void work_beside_an_untraced_child(void)
{
    int status;
    long child = fork_untraced();
    pay_often(1000000, child ? 1 : -1);
    if (!child)
        _exit(0);
    CHECK(waitpid((pid_t)child, &status, 0) == child && status == 0);
}

static void *return_address;

TRACED void note_return_address(void)
{
    return_address = __builtin_return_address(0);
}

/* Calls `function` from a frame that its table says is at `frame`. */
void call_from(void *frame, long (*function)(long));
__asm__(".text; .globl call_from; .type call_from, @function; call_from: .cfi_startproc;"
        "push %rbp; .cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16; mov %rdi, %rbp; call *%rsi;"
        "pop %rbp; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc; .size call_from, . - call_from");

static char *fiber_memory;

static void pay_from_a_page_that_comes_and_goes(void)
{
    char *page = fiber_memory + FIBER_STACK + getpagesize();
    void **frame = (void **)(page + 64);
    for (int i = 0; i < 3000; i++) {
        CHECK(mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) == 0);
        frame[1] = frame[3] = frame[5] = return_address;
        call_from(frame, pay);
        CHECK(mprotect(page, getpagesize(), PROT_NONE) == 0);
        call_from(frame, pay);
    }
}

TRACED void unmap_on_a_fiber(void)
{
    static ucontext_t own, fiber;
    fiber_memory = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(fiber_memory != MAP_FAILED && getcontext(&fiber) == 0);
    note_return_address();
    fiber.uc_stack = (stack_t){fiber_memory, 0, FIBER_STACK};
    fiber.uc_link = &own;
    makecontext(&fiber, pay_from_a_page_that_comes_and_goes, 0);
    CHECK(swapcontext(&own, &fiber) == 0);
}

/* Thread n pays n times, all at once. */
static void *pay_by_number(void *number)
{
    pthread_barrier_wait(&start);
    pay_often((long)number, 1);
    if (number)
        (void)fprintf(stderr, "thread %d %ld\n", gettid(), (long)number);
    return NULL;
}

static void forbid_asking_for_an_id(int is_unseen)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_gettid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    long result = SYS_seccomp;
    if (is_unseen)
        __asm__ volatile("syscall"
                         : "+a"(result)
                         : "D"(SECCOMP_SET_MODE_FILTER), "S"(SECCOMP_FILTER_FLAG_TSYNC),
                           "d"(&program)
                         : "rcx", "r11", "memory");
    else
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program);
    CHECK(result == 0);
}

static void *pay_quietly(void *times)
{
    pthread_barrier_wait(&start);
    pay_often(1, 1);
    usleep(250000); /* for sonde to look at its filters */
    pay_often((long)times, 1);
    return NULL;
}

static void pay_in_threads(unsigned count, int with_filter)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, count + 1);
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, with_filter ? pay_quietly : pay_by_number,
                             (char *)NULL + i) == 0);
    if (with_filter) {
        usleep(50000);
        forbid_asking_for_an_id(with_filter > 1);
    }
    pthread_barrier_wait(&start);
    for (unsigned i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    usleep(20000);
    if (strcmp(argv[1], "untraced") == 0) {
        work_beside_an_untraced_child();
    } else if (strcmp(argv[1], "untraced-first") == 0) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, follow_an_untraced_child, NULL) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
    } else if (strcmp(argv[1], "untraced-orphan") == 0) {
        outlive_an_untraced_childs_parent();
    } else if (strcmp(argv[1], "unmap") == 0) {
        unmap_on_a_fiber();
    } else {
        int with_filter = !!strstr(argv[1], "filter") + !!strstr(argv[1], "unseen");
        pay_in_threads(with_filter ? 5 : THREADS, with_filter);
    }
    printf("%ld\n", calls);
    return 0;
}
