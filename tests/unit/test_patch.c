/* Plans for the C library that this test runs on, and writes to no process. */
#include "unit.h"

#include "patch/patching.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

/* Of the instructions in the entry windows, how many a thread would be moved away from. */
static size_t count_copies(struct code_map *map, const char *memory_path, bool is_writable)
{
    struct patching patching;
    patching_init(&patching, map, 0);
    uint32_t end = 0;
    for (uint32_t function = 0; function < 100; function++) {
        code_map_trace(map, function);
        plan_cover(&patching.plan, function_entry(map, function));
        end = function_end(map, function);
    }
    patching_add_arena(&patching, LIVE_ADDRESS(1 << 30), patching_close_round(&patching));
    struct memory memory = {.fd = open(memory_path, O_WRONLY | O_CLOEXEC)};
    assert_int_equal(patching_write_stubs(&patching, &memory), is_writable);
    size_t count = 0;
    for (uint32_t at = 0; at < end; at++) {
        struct live_address pc = address_to_live(code_address(map, at), 0);
        count += patching_find_copy(&patching, pc, &pc);
    }
    close(memory.fd);
    patching_free(&patching);
    return count;
}

TEST(no_thread_is_moved_to_a_stub_that_could_not_be_written)
{
    Dl_info info;
    struct object *libc;
    struct decoder decoder = {0};
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &info));
    assert_no_error(object_open(info.dli_fname, &libc));
    struct code_map *map = code_map_new(libc, &decoder);
    assert_true(count_copies(map, "/dev/null", true) > 0);
    assert_int_equal(count_copies(map, "/dev/full", false), 0);
    code_map_free(map);
    VECTOR_FREE(&decoder.entries);
    object_close(libc);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_thread_is_moved_to_a_stub_that_could_not_be_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
