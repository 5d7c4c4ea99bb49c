/* Hands bad pointers to a function, and checks that its own signal handling has not changed. */
#include "check.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define PAGE 4096L

TRACED static void take(int step, const char *text)
{
    __asm__ volatile("" : : "r"(step), "r"(text) : "memory");
}

static void on_fault(int signal)
{
    _Exit(signal);
}

static void hand_over(void)
{
    char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', 2 * PAGE);
    CHECK(mprotect(pages + 2 * PAGE, PAGE, PROT_NONE) == 0);
    take(1, NULL);
    take(2, pages + 2 * PAGE);
    take(3, pages + 2 * PAGE - 5);
    pages[2 * PAGE - 1] = 0;
    take(4, pages + 2 * PAGE - 5);
    take(5, (const char *)0xdead000000000000);
    take(6, pages);

    /* So often that the page is remembered as readable when it goes. */
    pages[3] = 0;
    for (int i = 0; i < 2000; i++)
        take(7, pages);
    CHECK(munmap(pages, 3 * PAGE) == 0);
    take(8, pages);
}

static void *with_signals_blocked(void *unused)
{
    sigset_t before;
    sigset_t after;
    sigfillset(&before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_sigmask(SIG_SETMASK, NULL, &before);
    hand_over();
    pthread_sigmask(SIG_SETMASK, NULL, &after);
    for (int signal = 1; signal < SIGRTMIN; signal++)
        CHECK(sigismember(&before, signal) == sigismember(&after, signal));
    return unused;
}

static void forbid_asking(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigprocmask, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(int count, char **words)
{
    CHECK(count == 2);
    struct sigaction action = {.sa_handler = on_fault};
    sigaction(SIGSEGV, &action, NULL);
    if (strcmp(words[1], "seccomp") == 0)
        forbid_asking();
    if (strcmp(words[1], "blocked") == 0) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, with_signals_blocked, NULL) == 0);
        pthread_join(thread, NULL);
    } else {
        hand_over();
    }
    sigaction(SIGSEGV, NULL, &action);
    CHECK(action.sa_handler == on_fault);
    return 0;
}
