#include "source/background.h"

#include "base/thread.h"

/* A batch is borrowed until the next read, so the two threads take turns and nothing is copied. */
enum turn {
    TURN_READING,
    TURN_READY,
    TURN_LENT,
    TURN_QUITTING,
};

struct background {
    struct source source;
    struct source *inner;
    pthread_t thread;
    bool has_thread;
    uint64_t watermark;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum turn turn;
    struct batch batch;
    struct sonde_error *error;
};

static struct background *background_of(struct source *source)
{
    return CONTAINER_OF(source, struct background, source);
}

static void *read_in_turns(void *data)
{
    struct background *background = data;
    pthread_mutex_lock(&background->lock);
    for (;;) {
        while (background->turn == TURN_READY || background->turn == TURN_LENT)
            pthread_cond_wait(&background->changed, &background->lock);
        if (background->turn == TURN_QUITTING)
            break;
        pthread_mutex_unlock(&background->lock);
        background->batch = (struct batch){0};
        background->error =
            background->inner->operations->read(background->inner, &background->batch);
        pthread_mutex_lock(&background->lock);
        if (background->turn == TURN_READING)
            background->turn = TURN_READY;
    }
    pthread_mutex_unlock(&background->lock);
    return NULL;
}

static struct sonde_error *background_read(struct source *source, struct batch *out)
{
    struct background *background = background_of(source);
    if (!background->has_thread)
        TRY(thread_start(&background->thread, read_in_turns, background));
    background->has_thread = true;

    struct sonde_error *error = NULL;
    pthread_mutex_lock(&background->lock);
    if (background->turn == TURN_READY) {
        *out = background->batch;
        error = TAKE(background->error);
        background->watermark = out->watermark;
        background->turn = TURN_LENT;
    }
    /* An empty batch borrows nothing, so the next can be made while this one is out. */
    if (background->turn == TURN_LENT && !out->event_count && !out->total_count && !out->last) {
        background->turn = TURN_READING;
        pthread_cond_signal(&background->changed);
    }
    pthread_mutex_unlock(&background->lock);
    out->watermark = background->watermark;
    return error;
}

static struct sonde_error *background_attach(struct source *source)
{
    struct source *inner = background_of(source)->inner;
    return inner->operations->attach(inner);
}

static struct sonde_error *background_await_start(struct source *source)
{
    struct source *inner = background_of(source)->inner;
    return inner->operations->await_start ? inner->operations->await_start(inner) : NULL;
}

static void background_open_window(struct source *source)
{
    struct source *inner = background_of(source)->inner;
    inner->operations->open_window(inner);
}

static void background_close_window(struct source *source)
{
    struct source *inner = background_of(source)->inner;
    inner->operations->close_window(inner);
}

static void background_list_processes(struct source *source, pid_list *out)
{
    struct source *inner = background_of(source)->inner;
    inner->operations->list_processes(inner, out);
}

static void background_stop(struct source *source)
{
    struct source *inner = background_of(source)->inner;
    inner->operations->stop(inner);
}

static void background_destroy(struct source *source)
{
    struct background *background = background_of(source);
    pthread_mutex_lock(&background->lock);
    background->turn = TURN_QUITTING;
    pthread_cond_signal(&background->changed);
    pthread_mutex_unlock(&background->lock);
    if (background->has_thread)
        pthread_join(background->thread, NULL);
    sonde_error_free(background->error);
    background->inner->operations->destroy(background->inner);
    free(background);
}

struct source *source_in_background(struct source *inner)
{
    static const struct source_operations operations = {
        .attach = background_attach,
        .await_start = background_await_start,
        .open_window = background_open_window,
        .close_window = background_close_window,
        .list_processes = background_list_processes,
        .read = background_read,
        .stop = background_stop,
        .destroy = background_destroy,
    };
    struct background *background = NEW(struct background);
    *background = (struct background){
        .source.operations = &operations,
        .inner = inner,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    return &background->source;
}
