#include "cli/signals.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cli/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

enum {
    /* Ctrl-C reaches the command too. It gets this long to end, so that its status is ours. */
    GRACE_SECONDS = 1,
    FATAL_INTERRUPTION = 3,
};

#define SUSPEND_DELAY_NS (100 * NS_PER_MS)

static sigset_t changed;
static struct sigaction inherited[NSIG];

static struct sonde_stream *_Atomic current_stream;
static struct sonde_recorder *_Atomic current_recorder;
static atomic_int interruptions;
static atomic_bool stop_wanted;
static atomic_bool command_gets_grace;

static void handle(int number, void (*handler)(int))
{
    sigaddset(&changed, number);
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

static void handle_with_sender(int number, void (*handler)(int, siginfo_t *, void *))
{
    sigaddset(&changed, number);
    sigaction(number,
              &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_RESTART | SA_SIGINFO},
              NULL);
}

static void restore_inherited(void)
{
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&changed, number) == 1)
            sigaction(number, &inherited[number], NULL);
}

/* Safe in a handler. 0 if the process has gone. */
static pid_t parent_of(pid_t pid)
{
    char path[32] = "", text[128] = "";
    char *start = path + sizeof path - sizeof "/stat";
    memcpy(start, "/stat", sizeof "/stat");
    for (; pid; pid /= 10)
        *--start = (char)('0' + pid % 10);
    start -= strlen("/proc/");
    memcpy(start, "/proc/", sizeof "/proc/" - 1);
    SCOPED_FD int fd = open(start, O_RDONLY | O_CLOEXEC);
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

/* As another command of the script that started us does. */
static bool descends_beside_us(pid_t pid)
{
    while (pid > 1 && pid != getpid() && pid != getppid())
        pid = parent_of(pid);
    return pid == getppid();
}

/* The command shares our process group, so kill(0, ...) in it reaches us. It may since have ended.
 */
static bool is_from_command(const siginfo_t *info)
{
    if (!command_gets_grace || info->si_code > 0 || !info->si_pid || info->si_pid == getpid())
        return false;
    int saved_errno = errno;
    pid_t group = getpgid(info->si_pid);
    bool is_ours = (group < 0 || group == getpgrp()) && !descends_beside_us(info->si_pid);
    errno = saved_errno;
    return is_ours;
}

static void die_unless_from_command(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (is_from_command(info))
        return;
    if (number == SIGSEGV || number == SIGABRT)
        limits_explain_crash();
    sigaction(number, &inherited[number], NULL);
    (void)raise(number);
}

static void stop_run(int number)
{
    (void)number;
    stop_wanted = true;
    struct sonde_stream *stream = current_stream;
    if (stream)
        sonde_stream_stop(stream);
}

static void end_grace(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (!is_from_command(info))
        stop_run(number);
}

static void interrupt_run(int number, siginfo_t *info, void *context)
{
    (void)context;
    int count = ++interruptions;
    if (count >= FATAL_INTERRUPTION && !is_from_command(info)) {
        handle(number, SIG_DFL);
        (void)raise(number);
    } else if (number == SIGINT && count == 1 && command_gets_grace) {
        alarm(GRACE_SECONDS);
    } else {
        stop_run(number);
    }
}

/* A traced command gets its own SIGTSTP only through our tracer thread, so that goes first. */
static void suspend_after_command(int number)
{
    int saved_errno = errno;
    clock_sleep(SUSPEND_DELAY_NS);
    handle(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    handle(number, suspend_after_command);
    errno = saved_errno;
}

static void request_snapshot(int number)
{
    (void)number;
    struct sonde_recorder *recorder = current_recorder;
    if (recorder)
        sonde_recorder_snapshot(recorder);
}

void signals_init(void)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &inherited[number]);
    pthread_atfork(NULL, NULL, restore_inherited);
    handle_with_sender(SIGSEGV, die_unless_from_command);
    handle_with_sender(SIGABRT, die_unless_from_command);
    handle(SIGPIPE, SIG_IGN);
    handle(SIGXFSZ, SIG_IGN);
    /* While it is ignored, the kernel discards the exit status of children. */
    handle(SIGCHLD, SIG_DFL);
}

static bool kills_by_default(int number)
{
    static const int others[] = {SIGCHLD, SIGCONT, SIGSTOP,  SIGTSTP, SIGTTIN,
                                 SIGTTOU, SIGURG,  SIGWINCH, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (number == others[i])
            return false;
    return true;
}

void signals_catch(bool has_command)
{
    command_gets_grace = has_command;
    for (int number = 1; has_command && number < NSIG; number++)
        if (kills_by_default(number) && sigismember(&changed, number) != 1 &&
            inherited[number].sa_handler == SIG_DFL)
            handle_with_sender(number, die_unless_from_command);
    handle_with_sender(SIGALRM, end_grace);
    handle_with_sender(SIGINT, interrupt_run);
    handle_with_sender(SIGTERM, interrupt_run);
    if (inherited[SIGHUP].sa_handler != SIG_IGN)
        handle_with_sender(SIGHUP, interrupt_run);
    if (has_command && inherited[SIGTSTP].sa_handler != SIG_IGN)
        handle(SIGTSTP, suspend_after_command);
}

void signals_outlast_writer(void)
{
    struct sigaction once = {.sa_handler = stop_run, .sa_flags = SA_RESTART | SA_RESETHAND};
    if (inherited[SIGINT].sa_handler != SIG_IGN)
        sigaction(SIGINT, &once, NULL);
}

void signals_set_stream(struct sonde_stream *stream)
{
    current_stream = stream;
    if (stream && stop_wanted)
        sonde_stream_stop(stream);
}

void signals_set_recorder(struct sonde_recorder *recorder)
{
    current_recorder = recorder;
    if (recorder)
        handle(SIGUSR2, request_snapshot);
}

bool signals_interrupted(void)
{
    return interruptions > 0;
}
