/* Unwinds this very program, in the target's way and the controller's, against libgcc's answer. */
#include "unit.h"

#include "runtime/unwind.c" // NOLINT(bugprone-suspicious-include): it is in no library
#include "stream/names.h"
#include "unwind/space.h"
#include "unwind/table.h"
#include "unwind_registers_x86_64.h"

#include <alloca.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>

#define FRAME __attribute__((noinline))
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static struct unwind_map map;
static struct unwinder unwinder;
static struct stack_change latest;
static uint64_t items[2 * UNWIND_MAX_DEPTH]; /* the stack, then room for what is added */
static unsigned pages_checked;
static unsigned mismatches;
static struct catalog *catalog;
static struct namer *namer;
static struct space *space;

bool unwinder_can_read(uint64_t page)
{
    char byte;
    struct iovec to = {&byte, 1};
    struct iovec from = {map_value_pointer(page), 1};
    pages_checked++;
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

static int add_object(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size, (void)data;
    const char *path = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";
    if (path[0] != '/')
        return 0;
    struct object *object;
    assert_no_error(object_open(path, &object));
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X))
            continue;
        uint64_t start = info->dlpi_addr + part->p_vaddr;
        map.modules[map.count++] = (struct unwind_module){start, part->p_memsz, info->dlpi_addr,
                                                          (uintptr_t)unwind_table_compile(object)};
        space_map_fd(space,
                     &(struct code_mapping){LIVE_ADDRESS(start), part->p_memsz, part->p_offset,
                                            .path = path},
                     -1);
    }
    object_close(object);
    return 0;
}

static int set_up(void **state)
{
    (void)state;
    unwinder_reset(&unwinder);
    catalog = catalog_new();
    namer = namer_new(catalog);
    space = space_new(namer, getpid());
    return dl_iterate_phdr(add_object, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < map.count; i++)
        free(map_value_pointer(map.modules[i].table));
    space_free(space);
    namer_free(namer);
    catalog_free(catalog);
    return 0;
}

static bool is_cut;

/* Counts a mismatch unless the callers are those that libgcc finds, or the innermost of them. */
FRAME static void compare(void)
{
    uint64_t registers[UNWIND_REGISTERS];
    capture_registers(registers);
    latest = unwinder_capture(&unwinder, &map, registers, STACK_FROM_HERE,
                              (uint8_t *)&items[UNWIND_MAX_DEPTH]);
    memcpy(&items[latest.kept], &items[UNWIND_MAX_DEPTH], latest.added * sizeof *items);

    is_cut = latest.kept ? is_cut : latest.truncated;

    static void *expected[2 * UNWIND_MAX_DEPTH];
    static uint32_t inner_frames; /* a sanitizer puts one of its own inside */
    uint32_t count = (uint32_t)backtrace(expected, COUNT_OF(expected));
    if (count < UNWIND_MAX_DEPTH)
        inner_frames = count - unwinder.depth;
    bool is_too_deep = count > UNWIND_MAX_DEPTH + inner_frames;
    count = MIN(count, UNWIND_MAX_DEPTH + inner_frames);
    bool same = is_cut == is_too_deep && unwinder.depth > 2 && inner_frames <= 1 &&
                count == unwinder.depth + inner_frames;
    for (uint32_t i = 0; same && i + 1 < unwinder.depth; i++)
        same = (items[i] & ~STACK_EXACT) == (uintptr_t)expected[count - 1 - i];
    mismatches += !same;
}

static uint64_t random_state = 1;

static unsigned pick(unsigned choices)
{
    random_state = hash_number(random_state);
    return random_state % choices;
}

static void wander(unsigned depth);

FRAME static void plain(unsigned depth)
{
    wander(depth);
    STAY();
}

FRAME static void twin(unsigned depth)
{
    wander(depth | (depth & 1));
    STAY();
}

/* Leaves stale return addresses where they were, under a frame of changing size. */
FRAME static void growing(unsigned depth)
{
    ESCAPE(alloca(16 * (size_t)pick(8) + 1));
    wander(depth);
    STAY();
}

FRAME static void large(unsigned depth)
{
    char bytes[65536];
    ESCAPE(bytes);
    wander(depth);
    STAY();
}

FRAME static void realigned(unsigned depth)
{
    _Alignas(64) char bytes[64];
    ESCAPE(bytes);
    ESCAPE(alloca(depth + 1));
    wander(depth);
    STAY();
}

FRAME static void wander(unsigned depth)
{
    static void (*const shapes[])(unsigned) = {plain,   plain,   twin,  twin,
                                               growing, growing, large, realigned};
    for (unsigned turns = 1 + pick(3); turns; turns--) {
        if (depth && pick(4))
            shapes[pick(COUNT_OF(shapes))](depth - 1);
        else
            compare();
    }
}

TEST(every_stack_of_a_random_walk_is_right)
{
    mismatches = 0;
    for (unsigned i = 0; i < 300; i++)
        wander(8);
    assert_int_equal(mismatches, 0);
}

FRAME static void descend(unsigned depth, void (*at_bottom)(void))
{
    if (depth)
        descend(depth - 1, at_bottom);
    else
        at_bottom();
    STAY();
}

static void compare_twice(void)
{
    compare();
    pages_checked = 0;
    compare();
    STAY();
}

TEST(a_stack_seen_before_is_kept_and_not_checked_again)
{
    mismatches = 0;
    descend(1000, compare_twice);
    assert_int_equal(mismatches, 0);
    assert_int_equal(latest.kept, unwinder.depth - 2);
    assert_int_equal(pages_checked, 0);
}

TEST(too_deep_a_stack_keeps_its_innermost_frames)
{
    mismatches = 0;
    compare();
    descend(UNWIND_MAX_DEPTH + 10, compare);
    assert_true(latest.truncated);
    assert_int_equal(latest.kept, 0);
    assert_int_equal(unwinder.depth, UNWIND_MAX_DEPTH);
    descend(UNWIND_MAX_DEPTH + 10, compare_twice);
    assert_int_equal(latest.kept, UNWIND_MAX_DEPTH - 2);
    compare();
    assert_int_equal(mismatches, 0);
}

static void wander_a_little(void)
{
    wander(4);
    STAY();
}

TEST(stacks_about_the_limit_are_cut_alike_whatever_came_before)
{
    mismatches = 0;
    compare();
    for (unsigned i = 0; i < 60; i++)
        descend(UNWIND_MAX_DEPTH - 20 + pick(24), wander_a_little);
    assert_int_equal(mismatches, 0);
}

static void on_signal(int number)
{
    (void)number;
    wander(3);
    STAY();
}

TEST(handlers_are_crossed_on_either_stack)
{
    static char other_stack[1 << 20];
    stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
    assert_int_equal(sigaltstack(&stack, NULL), 0);
    mismatches = 0;
    for (unsigned i = 0; i < 50; i++) {
        struct sigaction action = {.sa_handler = on_signal, .sa_flags = i % 2 ? SA_ONSTACK : 0};
        assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
        assert_int_equal(raise(SIGUSR1), 0);
        compare();
    }
    assert_int_equal(mismatches, 0);
}

TEST(garbage_never_faults)
{
    const size_t size = 4UL * 4096;
    char *pages = mmap(NULL, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t *words = (uint64_t *)(pages + size);
    assert_int_equal(mprotect(words, size, PROT_READ | PROT_WRITE), 0);
    unsigned deep = 0;
    for (unsigned round = 0; round < 3000; round++) {
        uint64_t registers[UNWIND_REGISTERS];
        const struct unwind_module *code = &map.modules[pick(map.count)];
        for (size_t i = 0; i < size / sizeof *words; i++)
            words[i] = pick(2) ? code->start + pick(code->size) : (uintptr_t)pages + pick(3 * size);
        memcpy(registers, words, sizeof registers);
        registers[UNWIND_SP] = (uintptr_t)&words[pick(size / sizeof *words)];
        unwinder_capture(&unwinder, &map, registers,
                         round % 2 ? STACK_FROM_HERE : STACK_FROM_CALLER, (uint8_t *)items);
        deep += unwinder.depth > 2;
    }
    assert_true(deep > 100);
    munmap(pages, 3 * size);
}

static uint32_t sampled;
static uint32_t sampled_line;
static size_t copy_size;

static inline __attribute__((always_inline)) void take_sample(void)
{
    static char copy[1 << 16];
    uint64_t registers[UNWIND_REGISTERS];
    sampled_line = (capture_registers(registers), __LINE__);
    struct iovec to = {copy, copy_size};
    struct iovec from = {map_value_pointer(registers[UNWIND_SP]), copy_size};
    sampled = space_unwind(space, registers, copy,
                           (size_t)process_vm_readv(getpid(), &to, 1, &from, 1, 0));
}

FRAME static void sample(void)
{
    take_sample();
    STAY();
}

static const char *names_of(uint32_t stack, struct buffer *text)
{
    SCOPED_BUFFER scratch = {0};
    text->size = 0;
    for (; stack; stack = catalog_stack(catalog, stack)->caller) {
        uint32_t frame = catalog_stack(catalog, stack)->frame;
        buffer_format(text, "%s%s ", frame_symbol_name(catalog, frame, false, &scratch),
                      catalog_frame(catalog, frame)->flags & FRAME_INLINED ? "(inlined)" : "");
    }
    return buffer_string(text);
}

TEST(a_copy_is_unwound_and_named)
{
    SCOPED_BUFFER text = {0};
    copy_size = 1 << 16;
    descend(2, sample);
    const char *names = names_of(sampled, &text);
    assert_non_null(strstr(names, "take_sample(inlined) sample descend descend descend "));
    assert_non_null(strstr(names, " main "));
    assert_string_equal(names + strlen(names) - strlen(" _start "), " _start ");

    while (strcmp(catalog_frame(catalog, catalog_stack(catalog, sampled)->frame)->symbol,
                  "take_sample") != 0)
        sampled = catalog_stack(catalog, sampled)->caller;
    const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, sampled)->frame);
    assert_string_equal(path_file_name(frame->file), "test_unwind.c");
    assert_int_equal(frame->line, sampled_line);

    copy_size = 1024;
    descend(100, sample);
    assert_non_null(strstr(names_of(sampled, &text), "descend [truncated] "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stack_of_a_random_walk_is_right),
        cmocka_unit_test(a_stack_seen_before_is_kept_and_not_checked_again),
        cmocka_unit_test(too_deep_a_stack_keeps_its_innermost_frames),
        cmocka_unit_test(stacks_about_the_limit_are_cut_alike_whatever_came_before),
        cmocka_unit_test(handlers_are_crossed_on_either_stack),
        cmocka_unit_test(garbage_never_faults),
        cmocka_unit_test(a_copy_is_unwound_and_named),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
