#include "process/command.h"

#include "base/buffer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define STATUS_NEVER_RAN 125
#define STATUS_OF_SIGNAL(number) (128 + (number))

static struct sonde_error *cannot_run(const char *name, int cause)
{
    errno = cause;
    return error_with_kind(error_from_errno("cannot run %s", name),
                           cause == ENOENT ? SONDE_ERROR_COMMAND_NOT_FOUND
                                           : SONDE_ERROR_COMMAND_NOT_EXECUTABLE);
}

/* The errno that an exec would give, or 0. */
static int why_not_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    if (!S_ISREG(status.st_mode))
        return EACCES;
    return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0 ? errno : 0;
}

static struct sonde_error *search_path(const char *name, char **out)
{
    const char *folders = getenv("PATH");
    if (!folders)
        folders = DEFAULT_PATH;
    SCOPED_FREE char *refused = NULL;
    for (const char *at = folders, *end;; at = end + 1) {
        end = strchrnul(at, ':');
        SCOPED_FREE char *path = end == at ? text_format("./%s", name)
                                           : text_format("%.*s/%s", (int)(end - at), at, name);
        int cause = why_not_executable(path);
        if (!cause) {
            *out = TAKE(path);
            return NULL;
        }
        if (cause == EACCES && !refused && access(path, F_OK) == 0)
            refused = TAKE(path);
        if (!*end)
            break;
    }
    if (refused)
        return cannot_run(refused, EACCES);
    struct sonde_error *error = error_new("%s: command not found", name);
    if (!why_not_executable(name))
        error = error_hint(error, "For the one in this folder, write ./%s", name);
    return error_with_kind(error, SONDE_ERROR_COMMAND_NOT_FOUND);
}

struct sonde_error *command_find_program(const char *name, char **out)
{
    if (!strchr(name, '/'))
        return search_path(name, out);
    int cause = why_not_executable(name);
    if (cause)
        return cannot_run(name, cause);
    *out = text_copy(name);
    return NULL;
}

static struct sonde_error *check_format(const char *path)
{
    /* A file that may be executed but not read is for the kernel to judge. */
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    char magic[SELFMAG] = {0};
    if (fd < 0 || read(fd, magic, sizeof magic) < 0)
        return NULL;
    if (!memcmp(magic, ELFMAG, SELFMAG) || !memcmp(magic, "#!", 2))
        return NULL;
    struct sonde_error *error = error_new(
        "cannot run %s: it is neither an ELF program nor a script that starts with #!", path);
    return error_with_kind(error_hint(error, "Name its interpreter, as in: sh %s", path),
                           SONDE_ERROR_COMMAND_NOT_EXECUTABLE);
}

/* An exec would do the same, but until then our handlers would run in the child. */
static void drop_signal_handlers(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
            action.sa_handler != SIG_DFL)
            (void)signal(number, SIG_DFL);
    }
}

/* The parent may have threads, so only async-signal-safe calls are allowed here. */
static _Noreturn void run_child(const struct command *command, char *const *arguments, int gate,
                                const sigset_t *mask)
{
    drop_signal_handlers();
    if (command->children_were_ignored)
        (void)signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, mask, NULL);

    char word;
    if (TEMP_FAILURE_RETRY(read(gate, &word, 1)) == 1) {
        execv(command->path, arguments);
        int cause = errno;
        send(gate, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(STATUS_NEVER_RAN);
}

/* While SIGCHLD is ignored, the kernel throws exit statuses away. */
static bool stop_ignoring_children(void)
{
    struct sigaction action;
    if (sigaction(SIGCHLD, NULL, &action) < 0 || action.sa_handler != SIG_IGN)
        return false;
    (void)signal(SIGCHLD, SIG_DFL);
    return true;
}

static struct sonde_error *fork_child(struct command *command, char *const *arguments)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno("cannot start %s", command->path);
    command->gate = ends[0];
    SCOPED_FD int child_gate = ends[1];
    command->children_were_ignored = stop_ignoring_children();

    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    command->pid = fork();
    if (command->pid == 0) {
        close(command->gate);
        run_child(command, arguments, child_gate, &mask);
    }
    struct sonde_error *error =
        command->pid < 0 ? error_from_errno("cannot start %s", command->path) : NULL;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return error;
}

struct sonde_error *command_spawn(char *const *arguments, struct command **out)
{
    SCOPED_FREE char *path = NULL;
    TRY(command_find_program(arguments[0], &path));
    TRY(check_format(path));

    struct command *command = NEW(struct command);
    command->path = TAKE(path);
    command->gate = -1;
    struct sonde_error *error = fork_child(command, arguments);
    if (error) {
        command_free(command);
        return error;
    }
    *out = command;
    return NULL;
}

/* Stops that are not the exec are passed on, since the child is none of our business until then. */
static void hold_at_exec(struct command *command)
{
    int status;
    while (TEMP_FAILURE_RETRY(waitpid(command->pid, &status, 0)) > 0) {
        if (!WIFSTOPPED(status)) {
            command_ended(command, status);
            return;
        }
        int event = status >> 16;
        if (event == PTRACE_EVENT_EXEC) {
            command->at_exec(command->at_exec_data);
            ptrace(PTRACE_DETACH, command->pid, 0, 0);
            return;
        }
        ptrace(PTRACE_CONT, command->pid, 0, (long)(event ? 0 : WSTOPSIG(status)));
    }
}

struct sonde_error *command_release(struct command *command)
{
    SCOPED_FD int gate = take_fd(&command->gate);
    bool hold = command->at_exec && !command->traced;
    if (hold && ptrace(PTRACE_SEIZE, command->pid, 0, PTRACE_O_TRACEEXEC) < 0)
        return error_from_errno("cannot hold %s at its start with ptrace", command->path);
    /* A child that a signal has already ended is no failure of ours: its status tells. */
    if (TEMP_FAILURE_RETRY(send(gate, "", 1, MSG_NOSIGNAL)) != 1)
        return NULL;
    if (hold)
        hold_at_exec(command);
    int cause;
    if (TEMP_FAILURE_RETRY(recv(gate, &cause, sizeof cause, MSG_WAITALL)) != sizeof cause)
        return NULL;
    struct sonde_error *error = cannot_run(command->path, cause);
    if (cause == ENOENT)
        return error_hint(error, "The file is there, but the interpreter that it names is not.");
    return error;
}

void command_ended(struct command *command, int wait_status)
{
    command->exit_status = WIFSIGNALED(wait_status) ? STATUS_OF_SIGNAL(WTERMSIG(wait_status))
                                                    : WEXITSTATUS(wait_status);
    command->ended = true;
}

static void collect(struct command *command, int flags)
{
    if (command->traced || command->ended)
        return;
    /* Any wait reports the stops of a child that another thread of ours traces, which needs them.
     */
    siginfo_t end = {0};
    if ((flags & WNOHANG) &&
        waitid(P_PID, (id_t)command->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        (!end.si_pid || end.si_code == CLD_TRAPPED))
        return;
    int status;
    pid_t found = TEMP_FAILURE_RETRY(waitpid(command->pid, &status, flags));
    if (found < 0)
        command->ended = true; /* the program that embeds us has taken the status */
    else if (found > 0 && (WIFEXITED(status) || WIFSIGNALED(status)))
        command_ended(command, status);
}

bool command_has_ended(struct command *command)
{
    collect(command, WNOHANG);
    return command->ended;
}

void command_kill(struct command *command)
{
    if (command->ended)
        return;
    kill(command->pid, SIGKILL);
    collect(command, 0);
}

void command_free(struct command *command)
{
    if (!command)
        return;
    cleanup_fd(&command->gate);
    if (command->children_were_ignored)
        (void)signal(SIGCHLD, SIG_IGN);
    free(command->path);
    free(command);
}
