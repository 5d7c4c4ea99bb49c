/*
 * A run on the calling program. No process can ptrace itself, so a helper attaches. It records into
 * memory rather than a pipe: the program would otherwise wait for itself to read.
 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/sized.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sonde/recording.h>
#include <sonde/run.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Each message is a report: one byte, then the text of an error if there is one. */
#define MOST_REPORT_BYTES 8192

struct sonde_self {
    int channel;
    int recording;
};

static char *recording_path(const struct sonde_self *self)
{
    return text_format("/proc/self/fd/%d", self->recording);
}

static ssize_t receive(int channel, void *data, size_t size)
{
    return TEMP_FAILURE_RETRY(recv(channel, data, size, 0));
}

static void send_report(int channel, struct sonde_error *error)
{
    SCOPED_FREE char *report = text_format(".%s", error ? sonde_error_message(error) : "");
    send(channel, report, MIN(strlen(report), MOST_REPORT_BYTES), MSG_NOSIGNAL);
    sonde_error_free(error);
}

static struct sonde_error *receive_report(int channel)
{
    char report[MOST_REPORT_BYTES + 1] = {0};
    if (receive(channel, report, MOST_REPORT_BYTES) <= 0)
        return error_new("the helper process that traces this program has died");
    return report[1] ? error_new("%s", report + 1) : NULL;
}

struct helper {
    struct sonde_self shared;
    struct sonde_stream *stream;
};

static void *await_finish(void *data)
{
    struct helper *helper = data;
    char byte;
    receive(helper->shared.channel, &byte, 1);
    sonde_stream_stop(helper->stream);
    return NULL;
}

/* The program's handlers must not run here, nor its pipes and sockets be held open. */
static void disown_program(const struct sonde_self *self)
{
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    setsid();
    prctl(PR_SET_NAME, "sonde");
    unsigned low = (unsigned)MIN(self->channel, self->recording);
    unsigned high = (unsigned)MAX(self->channel, self->recording);
    const unsigned gaps[][2] = {{0, low}, {low + 1, high}, {high + 1, (unsigned)getdtablesize()}};
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (gaps[i][0] < gaps[i][1] && close_range(gaps[i][0], gaps[i][1] - 1, 0) < 0)
            for (unsigned fd = gaps[i][0]; fd < gaps[i][1]; fd++)
                close((int)fd);
}

static struct sonde_error *record_program(struct helper *helper,
                                          const struct sonde_run_options *options)
{
    SCOPED_FREE char *path = recording_path(&helper->shared);
    struct sonde_recorder *recorder = NULL;
    TRY(sonde_recorder_open(path, &recorder));
    TRY(sonde_run_start(options, &helper->stream));
    pthread_t waiter;
    if ((errno = pthread_create(&waiter, NULL, await_finish, helper)))
        return error_from_errno("cannot start a thread");
    send_report(helper->shared.channel, NULL);
    struct sonde_error *error = sonde_recorder_write(recorder, helper->stream);
    sonde_recorder_close(recorder);
    /* The run may have ended by itself, and the waiter must not stop a stream that is gone. */
    pthread_cancel(waiter);
    pthread_join(waiter, NULL);
    return error;
}

static _Noreturn void run_helper(struct sonde_self shared, const struct sonde_run_options *options)
{
    disown_program(&shared);
    pid_t pid = getpid();
    char permitted;
    send(shared.channel, &pid, sizeof pid, MSG_NOSIGNAL);
    if (receive(shared.channel, &permitted, 1) != 1)
        _exit(EXIT_FAILURE);
    struct helper helper = {.shared = shared};
    struct sonde_error *error = record_program(&helper, options);
    sonde_stream_close(helper.stream);
    send_report(shared.channel, error);
    _exit(EXIT_SUCCESS);
}

/* The helper is a grandchild, so that the program's own wait(2) never meets it. */
static struct sonde_error *start_helper(struct sonde_self *self,
                                        const struct sonde_run_options *options)
{
    int ends[2];
    self->recording = memfd_create("sonde-recording", MFD_CLOEXEC);
    if (self->recording < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno("cannot prepare the helper process");
    self->channel = ends[0];
    pid_t child = fork();
    if (child == 0) {
        if (fork() == 0)
            run_helper((struct sonde_self){ends[1], self->recording}, options);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    if (child < 0)
        return error_from_errno("cannot start the helper process");
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));

    pid_t helper;
    if (receive(self->channel, &helper, sizeof helper) != sizeof helper)
        return error_new("cannot start the helper process");
    /* Yama otherwise lets only ancestors attach. Without Yama this fails, and is not needed. */
    prctl(PR_SET_PTRACER, helper);
    send(self->channel, "", 1, MSG_NOSIGNAL);
    return receive_report(self->channel);
}

static void self_free(struct sonde_self *self)
{
    cleanup_fd(&self->channel);
    cleanup_fd(&self->recording);
    free(self);
}

struct sonde_error *sonde_self_start(const struct sonde_run_options *options,
                                     struct sonde_self **out)
{
    struct sonde_run_options chosen;
    TRY(SIZED_COPY(&chosen, options));
    if (chosen.command || chosen.pids || chosen.all_cpus || chosen.cpus || chosen.cgroup ||
        chosen.source)
        return error_new("a run on the calling program takes no other target, and no own source");
    const pid_t pids[] = {getpid(), 0};
    chosen.size = sizeof chosen;
    chosen.pids = chosen.tids ? NULL : pids;
    chosen.progress = NULL;

    struct sonde_self *self = NEW(struct sonde_self);
    *self = (struct sonde_self){-1, -1};
    struct sonde_error *error = start_helper(self, &chosen);
    if (error)
        self_free(self);
    else
        *out = self;
    return sized_explain(error, options);
}

struct sonde_error *sonde_self_finish(struct sonde_self *self, struct sonde_stream **out)
{
    shutdown(self->channel, SHUT_WR);
    struct sonde_error *error = receive_report(self->channel);
    SCOPED_FREE char *path = recording_path(self);
    struct sonde_reading_options options = {.size = sizeof options, .path = path};
    if (!error)
        error = sonde_recording_open(&options, out);
    self_free(self);
    return error;
}
