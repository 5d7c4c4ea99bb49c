#include "process/python_reader.h"

#include "base/clock.h"
#include "languages/python/python.h"
#include "process/chunk_cache.h"
#include "process/mapped_file.h"
#include "process/proc.h"
#include "runtime/python_code.h"
#include "stream/languages.h"

#include <errno.h>

/* Between two looks for Python in a process: a share of its age, within these. */
#define SHORTEST_REST_NS NS_PER_MS
#define LONGEST_REST_NS (500 * NS_PER_MS)
#define REST_SHARE 8
/* Nobody tells a reader of exits, so it starts afresh when it knows so many threads. */
#define MOST_THREADS 8192
/* A thread's own data is no further above its stack pointer unless the guess may be another's. */
#define SURE_GUESS_BYTES (128 << 10)

struct known_process {
    struct python_interpreter python; /* all zero if it has none */
    uint64_t first_look, next_look;
    uint64_t round; /* the reader's at its last look */
};

struct known_thread {
    struct python_thread thread;
    chunk_list chunks;
};

struct python_reader {
    struct catalog *catalog;
    struct map processes, threads; /* by their ids */
    struct map objects;            /* a struct python_object by a hash of each file's identity */
    struct map names;              /* the catalog's frames, by a hash of function and line */
    uint64_t round;                /* counts the calls of python_reader_look_again */
    struct chunk_cache *chunks;
    struct python_code_cache codes;
    struct python_frame frames[PYTHON_MOST_FRAMES];
};

void python_stack_free(struct python_stack *stack)
{
    VECTOR_FREE(&stack->frames);
    VECTOR_FREE(&stack->names);
}

void python_stack_delete(struct python_stack *stack)
{
    if (stack)
        python_stack_free(stack);
    free(stack);
}

struct python_reader *python_reader_new(struct catalog *catalog)
{
    struct python_reader *reader = NEW(struct python_reader);
    reader->catalog = catalog;
    reader->chunks = chunk_cache_new();
    return reader;
}

static void free_values(struct map *map)
{
    MAP_EACH (entry, map)
        free(map_value_pointer(entry->value));
    map_free(map);
}

static void forget_tasks(struct python_reader *reader)
{
    MAP_EACH (entry, &reader->threads)
        VECTOR_FREE(&((struct known_thread *)map_value_pointer(entry->value))->chunks);
    free_values(&reader->threads);
    free_values(&reader->processes);
}

void python_reader_free(struct python_reader *reader)
{
    if (!reader)
        return;
    forget_tasks(reader);
    free_values(&reader->objects);
    map_free(&reader->names);
    free(reader->chunks);
    free(reader);
}

void python_reader_look_again(struct python_reader *reader)
{
    reader->round++;
}

static void *find_or_add(struct map *map, uint64_t key, size_t size)
{
    if (!map_get(map, key))
        map_put_pointer(map, key, memory_zeroed(size, 1));
    return map_get_pointer(map, key);
}

/* With addresses as if the mapping began at 0. */
static struct python_object examine(pid_t tid, const struct process_maps *maps,
                                    const struct process_mapping *mapping)
{
    struct object *object = NULL;
    SCOPED_FD int fd = mapped_file_open(tid, mapping);
    if (fd >= 0) {
        sonde_error_free(object_open_fd(fd, mapping->path, &object));
    } else {
        SCOPED(memory_close) struct memory memory;
        struct loaded_header header;
        if (memory_open(&memory, tid) && loaded_header_read(&memory, maps, mapping, &header))
            object = mapped_file_rebuild(&memory, &header, mapping->path);
    }
    struct python_object found = object ? python_find(object) : (struct python_object){0};
    if (found.interpreter.runtime)
        found.interpreter = python_loaded(
            &found, mapped_file_bias(object, LIVE_ADDRESS(0),
                                     mapping->range.end.value - mapping->range.start.value,
                                     mapping->offset));
    object_close(object);
    return found;
}

/* Python is in the executable, or in a library that is named after it. */
static struct python_interpreter find_interpreter(struct python_reader *reader, pid_t tid)
{
    SCOPED_PROCESS_MAPS maps = {0};
    process_maps_read(&maps, tid);
    struct stat executable = {0};
    stat(PROC_PATH(tid, "exe"), &executable);
    VECTOR_EACH (mapping, &maps.mappings) {
        if (!mapping->executable || !mapping->inode ||
            (mapping->inode != executable.st_ino && !python_is_named_so(mapping->path)))
            continue;
        const uint64_t identity[] = {mapping->device, mapping->inode, mapping->offset,
                                     hash_bytes(mapping->path, strlen(mapping->path))};
        uint64_t key = hash_bytes(identity, sizeof identity);
        if (!map_get(&reader->objects, key)) {
            struct python_object found = examine(tid, &maps, mapping);
            map_put_pointer(&reader->objects, key, memory_copy(&found, sizeof found));
        }
        const struct python_object *found = map_get_pointer(&reader->objects, key);
        if (found->interpreter.runtime)
            return python_loaded(found, mapping->range.start.value);
    }
    return (struct python_interpreter){0};
}

/* Returns whether it has found a Python that the process did not have before. */
static bool look_for_python(struct python_reader *reader, struct known_process *process, pid_t tid)
{
    uint64_t now = clock_now();
    if (now < process->next_look && process->round == reader->round)
        return false;
    if (!process->first_look)
        process->first_look = now;
    process->next_look =
        now + MIN(MAX((now - process->first_look) / REST_SHARE, SHORTEST_REST_NS), LONGEST_REST_NS);
    process->round = reader->round;
    uint64_t before = process->python.runtime, word;
    process->python = find_interpreter(reader, tid);
    if (process->python.runtime &&
        !process_peek(tid, process->python.runtime, &word, sizeof word) && errno == EPERM)
        catalog_warn_of_omission(reader->catalog,
                                 "Python's frames are missing: sonde may not read the process's "
                                 "memory. `sonde doctor` says what ptrace needs");
    return process->python.runtime && process->python.runtime != before;
}

/* 0 for a frame that has not started. */
static uint32_t name_frame(struct python_reader *reader, struct python_code_reader *codes,
                           const struct python_frame *frame)
{
    struct catalog *catalog = reader->catalog;
    struct python_code code;
    int32_t line = python_read_code(codes, frame->code, &code)
                       ? python_find_line(codes, frame, &code)
                       : PYTHON_BAD_LINE;
    if (line == PYTHON_NOT_STARTED)
        return 0;
    if (line == PYTHON_BAD_LINE)
        return catalog_intern_frame(catalog, &(struct frame){.flags = FRAME_TRUNCATED});
    uint64_t key = code.function + hash_number((uint64_t)line);
    if (!map_get(&reader->names, key)) {
        uint8_t name[PYTHON_LONGEST_NAME + 1], file[PYTHON_LONGEST_FILE + 1];
        name[python_copy_name(codes, frame->code, name)] = 0;
        file[python_copy_file(codes, frame->code, file)] = 0;
        map_put(&reader->names, key,
                catalog_language_frame(catalog, LANGUAGE_PYTHON, (const char *)name,
                                       (const char *)file, (uint32_t)line));
    }
    return (uint32_t)map_get(&reader->names, key);
}

static bool read_stack(struct python_reader *reader, const struct python_interpreter *python,
                       struct python_thread_clues clues, struct python_stack *out)
{
    struct known_thread *known = find_or_add(&reader->threads, (uint64_t)clues.tid, sizeof *known);
    struct python_memory memory = {chunk_cache_read, reader->chunks, false};
    chunk_cache_begin(reader->chunks, clues.tid, &known->chunks);
    struct python_thread *thread = &known->thread;
    if (clues.thread_pointer)
        thread->pointer = clues.thread_pointer;
    else if (!thread->state || thread->pointer - clues.sp > SURE_GUESS_BYTES)
        thread->pointer =
            python_guess_thread_pointer(&memory, python, clues.sp, clues.pid == clues.tid);
    uint32_t count =
        thread->pointer ? python_list_frames(&memory, python, thread, reader->frames) : 0;
    /* A program that embeds Python may have started it on another thread than its first. */
    uint64_t anchor = count ? reader->frames[0].anchor : 0;
    if (!clues.thread_pointer && anchor && anchor < thread->pointer && thread->pointer < clues.sp)
        count = 0;

    out->is_late = count && clues.has_moved_on && clues.has_moved_on(clues.data);
    struct python_code_reader codes = {&memory, &python->layout, .cache = &reader->codes};
    uint32_t name = 0;
    for (const struct python_frame *frame = reader->frames; frame < reader->frames + count;
         frame++) {
        bool recurses = name && frame->code == frame[-1].code && frame->offset == frame[-1].offset;
        name = recurses ? name : name_frame(reader, &codes, frame);
        if (name) {
            VECTOR_PUSH(&out->frames, *frame);
            VECTOR_PUSH(&out->names, name);
        }
    }
    chunk_cache_list_used(reader->chunks, &known->chunks);
    out->python = *python;
    return out->frames.count;
}

bool python_reader_take(struct python_reader *reader, struct python_thread_clues clues,
                        struct python_stack *out)
{
    out->frames.count = out->names.count = 0;
    if (reader->catalog->view == SONDE_FRAMES_NATIVE)
        return false;
    if (reader->threads.count + reader->processes.count > MOST_THREADS)
        forget_tasks(reader);
    struct known_process *process =
        find_or_add(&reader->processes, (uint64_t)clues.pid, sizeof *process);
    if (process->python.runtime && read_stack(reader, &process->python, clues, out))
        return true;
    /* It may have loaded Python since, or have executed another program. */
    return look_for_python(reader, process, clues.tid) &&
           read_stack(reader, &process->python, clues, out);
}
