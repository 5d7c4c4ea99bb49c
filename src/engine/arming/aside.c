#include "engine/arming/aside.h"

#include "base/clock.h"
#include "base/thread.h"

struct job {
    aside_work *work;
    void *data;
};

static void *run_job(void *data)
{
    const struct job *job = data;
    job->work(job->data);
    return NULL;
}

void tracer_work_aside(struct tracer *tracer, const struct process *process, bool is_long,
                       aside_work *work, void *data)
{
    if (!is_long || !tracer->serve_bystanders ||
        tracer->tracees.threads.count == process->thread_count)
        return work(data);
    pthread_t thread;
    struct job job = {work, data};
    struct sonde_error *error = thread_start(&thread, run_job, &job);
    if (error) {
        sonde_error_free(error);
        return work(data);
    }
    /* A blocking wait would return at once, for the stops that are left for later. */
    for (uint64_t since = clock_now(); pthread_tryjoin_np(thread, NULL) != 0;) {
        if (tracer->serve_bystanders(tracer, process))
            since = clock_now();
        else
            stop_pause(since);
    }
}
