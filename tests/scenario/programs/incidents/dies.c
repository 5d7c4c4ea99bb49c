/*
 * dies HOW [thread|wait]: calls `step` ten times, and then dies in the way that HOW names. With
 * `thread` it does so in a second thread, and with `wait` once it has read a line.
 */
#include "check.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int *volatile bad_pointer = (int *)8;
static void (*volatile bad_function)(void) = (void (*)(void))0x1230;
static volatile int zero, is_endless = 1;
static const char *how;

TRACED static void step(int number)
{
    __asm__ volatile("" ::"r"(number) : "memory");
}

/* The load is its first instruction, so a probe displaces it. */
TRACED static int load(const int *pointer)
{
    return *pointer + 1; /* the fault */
}

TRACED static int divide(int by)
{
    return 100 / by;
}

TRACED static void recurse(void)
{
    if (is_endless)
        recurse();
    BARRIER();
}

TRACED static void handler(int number)
{
    if (!strcmp(how, "handler-aborts"))
        abort();
    signal(number, SIG_DFL);
    if (strcmp(how, "kills-again") != 0) {
        raise(number);
        BARRIER();
        return;
    }
    kill(getpid(), number);
    for (;;)
        pause();
}

static void install_handler(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    int flags = SA_ONSTACK | (strcmp(how, "raises-inside") ? 0 : SA_NODEFER);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void forbid_getppid(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}));
}

TRACED static void die(void)
{
    if (strstr(how, "again") || strstr(how, "inside") || strstr(how, "handler"))
        install_handler();
    if (!strcmp(how, "abort"))
        abort();
    else if (!strcmp(how, "divide"))
        zero = divide(zero);
    else if (!strcmp(how, "jump"))
        bad_function();
    else if (!strcmp(how, "overflow"))
        recurse();
    else if (!strcmp(how, "seccomp"))
        forbid_getppid(), getppid();
    else if (!strcmp(how, "undumpable"))
        prctl(PR_SET_DUMPABLE, 0);
    if (strcmp(how, "not") != 0)
        zero = load(bad_pointer);
    BARRIER();
}

TRACED static void *work(void *unused)
{
    printf("%d\n", gettid());
    fflush(stdout);
    for (int i = 0; i < 10; i++)
        step(i);
    die();
    BARRIER();
    return unused;
}

int main(int argc, char **argv)
{
    const char *where = argc > 2 ? argv[2] : "";
    pthread_t thread;
    how = argv[1];
    if (!strcmp(where, "wait")) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (strcmp(where, "thread") != 0)
        work(NULL);
    else if (!pthread_create(&thread, NULL, work, NULL))
        pthread_join(thread, NULL);
    BARRIER();
    return 0;
}
