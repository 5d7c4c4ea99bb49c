/* The memory of a CPython of each version, and the names that hooks tell of its functions. */
#include "fuzz.h"

#include "languages/python/python.h"
#include "runtime/python_code.h"
#include "unwind/python_names.h"

#define OLDEST_MINOR 9
#define VERSIONS 6

/* The input repeats through all of memory but one stretch in 16, so that most pointers lead on. */
static bool read_word(void *data, uint64_t address, uint64_t *out)
{
    const struct cursor *image = data;
    size_t words = cursor_left(image) / sizeof *out;
    if (!words || !address || address >> 60 == 1)
        return false;
    memcpy(out, image->at + address / sizeof *out % words * sizeof *out, sizeof *out);
    return true;
}

static void read_frame(struct python_code_reader *reader, const struct python_frame *frame)
{
    struct python_code code;
    uint8_t name[PYTHON_LONGEST_NAME], file[PYTHON_LONGEST_FILE];
    if (python_read_code(reader, frame->code, &code) &&
        (python_find_line(reader, frame, &code) < PYTHON_BAD_LINE ||
         python_copy_name(reader, frame->code, name) > sizeof name ||
         python_copy_file(reader, frame->code, file) > sizeof file))
        abort();
}

static void walk(struct cursor image, unsigned minor)
{
    const uint32_t most_read = 8;
    static struct python_frame frames[PYTHON_MOST_FRAMES];
    struct python_interpreter python = {8, {0, 256}, {{0, 128}}, *python_layout_of(minor)};
    struct python_memory memory = {read_word, &image, false};
    struct python_thread thread = {python_guess_thread_pointer(&memory, &python, 0, false), 0};
    python_list_frames(&memory, &python, &thread, frames);
    uint32_t count = python_list_frames(&memory, &python, &thread, frames);
    struct native_stack native = {
        image.at, sizeof(struct native_frame),
        (uint32_t)MIN(cursor_left(&image) / sizeof(struct native_frame), 99), minor % 2};
    python_place_frames(&python, &native, frames, count);
    struct python_code_cache cache = {0};
    struct python_code_reader reader = {&memory, &python.layout, .cache = &cache};
    for (uint32_t i = 0; i < count; i++) {
        if (frames[i].host > native.count || (i && frames[i].host < frames[i - 1].host))
            abort();
        if (i < most_read)
            read_frame(&reader, &frames[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct cursor rest = cursor_over(data, size - 1);
    walk(rest, OLDEST_MINOR + data[size - 1] % VERSIONS);
    struct catalog *catalog = catalog_new();
    struct python_names names = {0};
    python_names_learn(&names, catalog, &rest);
    python_names_free(&names);
    catalog_free(catalog);
    return 0;
}
