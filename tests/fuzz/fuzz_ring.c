/* The rings of two threads, whose headers and records their program has written as it pleased. */
#include "fuzz.h"

#include "engine/program/readings.h"
#include "engine/reader/ring.h"
#include "runtime/fold.h"

enum {
    THREADS = 2,
    RING_SIZE = 1024,
    POINTS = 4,
    MOST_EVENTS = 2048,
    NOW = 1000
};

struct fake_thread {
    struct control control;
    struct thread_block *header; /* with its index */
    uint8_t records[RING_SIZE];
    struct block block;
    struct strand strand;
    struct lane lane;
    struct ring ring;
};

static void start_thread(struct fake_thread *thread, pid_t tid, struct catalog *catalog,
                         struct image *image, struct fibers *fibers)
{
    static struct thread_block *headers[THREADS];
    if (!headers[tid - 1])
        headers[tid - 1] = aligned_alloc(PAGE, BLOCK_INDEX + BLOCK_INDEX_SIZE);
    struct thread_block *header = memset(headers[tid - 1], 0, sizeof *header);
    *thread = (struct fake_thread){
        .header = header,
        .block = {.header = header, .ring = thread->records, .ring_size = RING_SIZE},
        .strand = {.pid = 1,
                   .tid = tid,
                   .context = catalog_thread_context(catalog, 1, tid, "fake")},
        .lane = {.block = &thread->block,
                 .control = &thread->control,
                 .image = image,
                 .strand = &thread->strand},
        .ring = {.lane = &thread->lane},
    };
    thread->strand.calls = thread_calls_new(fibers, &thread->strand);
}

/* `choice` says how many records there are, and whether the header is honest. */
static void write_records(struct fake_thread *thread, unsigned choice, struct cursor *input)
{
    size_t size = MIN((choice >> 4) * RECORD_SIZE, cursor_left(input));
    for (size_t i = 0; i < size; i++)
        thread->records[thread->header->head++ % RING_SIZE] = cursor_u8(input);
    thread->strand.had_signal = choice & 4;
    if (choice & 8) {
        thread->header->head = cursor_varint(input);
        thread->header->claimed = cursor_varint(input);
        thread->header->flags = cursor_u8(input);
    }
}

static void check_events(const struct interpreter *interpreter)
{
    VECTOR_EACH (event, &interpreter->sink.events)
        if (!event->point || event->point >= catalog_point_end(interpreter->catalog) ||
            !event->context || event->context >= catalog_context_end(interpreter->catalog))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct catalog *catalog = catalog_new();
    uint32_t type = catalog_add_type(catalog, &(struct event_type){.name = "probe"});
    for (unsigned i = 0; i < POINTS; i++)
        catalog_add_point(catalog, &(struct point){.type = type});
    struct readings readings = {0};
    struct interpreter interpreter = {.catalog = catalog,
                                      .point_end = catalog_point_end(catalog),
                                      .readings = &readings,
                                      .has_folds = true,
                                      .folds_by_caller = size % 2};
    struct image *image = image_new();
    struct fibers fibers = {0};
    struct fake_thread threads[THREADS];
    for (pid_t i = 0; i < THREADS; i++)
        start_thread(&threads[i], i + 1, catalog, image, &fibers);

    for (struct cursor input = cursor_over(data, size); cursor_left(&input);) {
        unsigned choice = cursor_u8(&input);
        struct fake_thread *thread = &threads[choice % THREADS];
        write_records(thread, choice, &input);
        (void)ring_look(&thread->ring, NOW);
        ring_consume(&thread->ring, &interpreter, &(struct tick_clock){0}, NOW, UINT64_MAX,
                     MOST_EVENTS);
    }
    for (pid_t i = 0; i < THREADS; i++)
        thread_calls_end(threads[i].strand.calls, &interpreter.sink);
    check_events(&interpreter);

    interpreter_free(&interpreter);
    image_release(image);
    catalog_free(catalog);
    return 0;
}
