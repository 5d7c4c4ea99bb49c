/* Reads the C library that this test runs on; the loader and libdw give the expected answers. */
#include "unit.h"

#include "arch/frame_inference.h"
#include "base/buffer.h"
#include "base/map.h"
#include "base/sort.h"
#include "object/cfi.h"
#include "object/cfi_expression.h"
#include "object/frames.h"
#include "object/relocations.h"
#include "unwind/table.h"

#include <dlfcn.h>
#include <dwarf.h>

static struct object *libc;
static uint64_t bias;

static int open_libc(void **state)
{
    (void)state;
    Dl_info info;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &info));
    bias = (uintptr_t)info.dli_fbase;
    assert_no_error(object_open(info.dli_fname, &libc));
    return 0;
}

static int close_libc(void **state)
{
    (void)state;
    object_close(libc);
    return 0;
}

static const char *name_at(struct object *object, const char *symbol)
{
    const struct function *function =
        object_function_at(object, object_find_symbol(object, symbol)->address);
    return object_function_name(object, function);
}

TEST(keys_of_any_spread_are_sorted)
{
    enum {
        COUNT = 20000
    };
    static uint64_t items[COUNT][2];
    for (unsigned shift = 0; shift < 64; shift += 9) {
        uint64_t sum = 0;
        for (size_t i = 0; i < COUNT; i++) {
            items[i][0] = hash_number(i) >> shift;
            items[i][1] = ~items[i][0];
            sum += items[i][0];
        }
        sort_by_key(items, COUNT, sizeof items[0]);
        for (size_t i = 0; i < COUNT; i++) {
            assert_true(items[i][1] == ~items[i][0] && (!i || items[i - 1][0] <= items[i][0]));
            sum -= items[i][0];
        }
        assert_int_equal(sum, 0);
        assert_int_equal(count_keys_up_to(items, COUNT, sizeof items[0], UINT64_MAX), COUNT);
    }
}

TEST(exported_functions_are_where_the_loader_finds_them)
{
    void *handle = dlopen(object_path(libc), RTLD_NOW | RTLD_NOLOAD);
    size_t count;
    size_t checked = 0;
    const struct symbol *symbols = object_symbols(libc, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (!symbol->exported || symbol->kind != SYMBOL_FUNCTION)
            continue;
        assert_ptr_equal(object_find_symbol(libc, symbol->name), symbol);
        assert_int_equal((uintptr_t)dlsym(handle, symbol->name), bias + symbol->address.value);
        assert_int_equal(object_function_at(libc, symbol->address)->address.value,
                         symbol->address.value);
        checked++;
    }
    assert_true(checked > 1500);
    dlclose(handle);
}

TEST(functions_have_their_plainest_name_and_do_not_overlap)
{
    assert_string_equal(name_at(libc, "__libc_malloc"), "malloc");
    assert_string_equal(name_at(libc, "__libc_free"), "free");
    assert_int_equal(object_find_symbol(libc, "memmove")->kind, SYMBOL_IFUNC);
    const char *resolver = name_at(libc, "memmove");
    assert_true(!resolver || strcmp(resolver, "memmove") != 0);

    size_t count;
    const struct function *functions = object_functions(libc, &count);
    for (size_t i = 1; i < count; i++)
        assert_true(functions[i - 1].address.value + functions[i - 1].size <=
                    functions[i].address.value);
    GElf_Shdr plt;
    assert_true(object_section(libc, ".plt", &plt));
    assert_null(object_function_at(libc, FILE_ADDRESS(plt.sh_addr)));
}

static void compare_row(Dwarf_CFI *theirs, const struct cfi_rows *rows)
{
    SCOPED_FREE Dwarf_Frame *frame = NULL;
    assert_int_equal(dwarf_cfi_addrframe(theirs, rows->end.value - 1, &frame), 0);
    Dwarf_Op *operations;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    SCOPED_FREE dwarf_op_vector ours = {0};
    assert_true(cfi_rule_operations(rows, &rows->state.cfa, &ours));
    assert_int_equal(ours.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(operations[i].atom, ours.items[i].atom);
        assert_int_equal(operations[i].number, ours.items[i].number);
        assert_int_equal(operations[i].number2, ours.items[i].number2);
    }
    Dwarf_Op room[3];
    assert_int_equal(dwarf_frame_register(frame, UNWIND_FP, room, &operations, &count), 0);
    const struct cfi_rule *fp = &rows->state.registers[UNWIND_FP];
    if (fp->kind == CFI_AT_OFFSET) {
        assert_int_equal(operations[1].atom, DW_OP_plus_uconst);
        assert_int_equal(operations[1].number, fp->offset);
    }
}

TEST(a_debug_frame_may_be_64_bit)
{
    static const struct __attribute__((packed)) {
        uint32_t cie_escape;
        uint64_t cie_length, cie_id;
        uint8_t cie[8];
        uint32_t fde_escape;
        uint64_t fde_length, link, address, size;
    } section = {UINT32_MAX, 16, UINT64_MAX, {3, 0, 1, 0x78, 16, DW_CFA_def_cfa, 7, 8},
                 UINT32_MAX, 24, 0,          0x1000,
                 32};
    struct eh_frame frames;
    eh_frame_load(&frames,
                  placed_bytes_over(cursor_over(&section, sizeof section), FILE_ADDRESS(0), 8),
                  true);
    struct cfi_rows rows;
    assert_true(cfi_rows_find(&rows, &frames, FILE_ADDRESS(0x101f)));
    assert_int_equal(rows.state.cfa.offset, 8);
    eh_frame_free(&frames);
}

TEST(a_row_may_start_at_a_given_address)
{
    static const struct __attribute__((packed)) {
        uint32_t cie_length, cie_id;
        uint8_t cie[8];
        uint32_t fde_length, link;
        uint64_t address, size;
        uint8_t set_location;
        uint64_t location;
        uint8_t set_offset[2];
    } section = {12,
                 UINT32_MAX,
                 {3, 0, 1, 0x78, 16, DW_CFA_def_cfa, 7, 8},
                 31,
                 0,
                 0x1000,
                 32,
                 DW_CFA_set_loc,
                 0x1010,
                 {DW_CFA_def_cfa_offset, 24}};
    struct eh_frame frames;
    eh_frame_load(&frames,
                  placed_bytes_over(cursor_over(&section, sizeof section), FILE_ADDRESS(0), 8),
                  true);
    struct cfi_rows rows;
    assert_true(cfi_rows_find(&rows, &frames, FILE_ADDRESS(0x100f)));
    assert_int_equal(rows.state.cfa.offset, 8);
    assert_true(cfi_rows_find(&rows, &frames, FILE_ADDRESS(0x1010)));
    assert_int_equal(rows.state.cfa.offset, 24);
    eh_frame_free(&frames);
}

TEST(every_row_of_frame_information_is_as_libdw_reads_it)
{
    Dwarf_CFI *theirs = dwarf_getcfi_elf(object_elf(libc));
    SCOPED_FREE struct unwind_table *table = unwind_table_compile(libc);
    const struct eh_frame *frames = object_eh_frame(libc);
    size_t count = 0;
    size_t unknown = 0;
    VECTOR_EACH (entry, &frames->entries) {
        struct fde fde;
        assert_true(eh_frame_read(frames, entry, &fde));
        struct cfi_rows rows;
        for (cfi_rows_start(&rows, &fde); cfi_rows_next(&rows); count++) {
            compare_row(theirs, &rows);
            unknown += unwind_table_find(table, rows.start.value).kind == UNWIND_UNKNOWN;
        }
        assert_int_equal(rows.end.value, fde.address.value + fde.size);
    }
    assert_true(count > 10000);
    assert_true(unknown < 20); /* the insides of longjmp and setcontext */
    dwarf_cfi_end(theirs);

    bool known;
    assert_true(object_frame_is_empty_at(libc, object_find_symbol(libc, "qsort")->address, &known));
}

struct agreement {
    struct unwind_table *table;
    size_t right, wrong, undecided;
};

static void compare_inferred(void *data, struct file_address end, struct unwind_rule inferred)
{
    struct agreement *agreement = data;
    struct unwind_rule told = unwind_table_find(agreement->table, end.value - 1);
    if (told.kind > UNWIND_FROM_FP)
        return;
    if (inferred.kind == UNWIND_GUESS)
        agreement->undecided++;
    else if (inferred.kind == told.kind && inferred.offset != told.offset)
        agreement->wrong++;
    else
        agreement->right++;
}

TEST(inferred_frames_agree_with_the_compilers_tables)
{
    struct agreement agreement = {.table = unwind_table_compile(libc)};
    GElf_Shdr text;
    assert_true(object_section(libc, ".text", &text));
    arch_infer_frames(libc, FILE_ADDRESS(text.sh_addr), text.sh_size, compare_inferred, &agreement);
    assert_true(agreement.wrong < agreement.right / 100);
    assert_true(agreement.undecided < agreement.right / 10);
    free(agreement.table);
}

static void check_relocation(void *data, const struct relocation *relocation)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(libc, &count);
    for (size_t i = 0; i < count && relocation->kind == RELOCATION_RELATIVE; i++) {
        if (segments[i].p_type != PT_GNU_RELRO ||
            relocation->place.value - segments[i].p_vaddr >= segments[i].p_memsz)
            continue;
        const uint64_t *place = map_value_pointer(bias + relocation->place.value);
        assert_int_equal(*place, bias + relocation->target.value);
        ++*(size_t *)data;
    }
}

TEST(relocations_yield_what_the_loader_wrote)
{
    size_t checked = 0;
    object_each_relocation(libc, check_relocation, &checked);
    assert_true(checked > 500);
}

static void check_pad(void *data, struct file_address pad)
{
    assert_non_null(object_function_at(libc, pad));
    ++*(size_t *)data;
}

TEST(landing_pads_lie_in_functions)
{
    size_t count = 0;
    assert_true(object_each_landing_pad(libc, check_pad, &count));
    assert_true(count > 10);
}

TEST(a_file_without_section_headers_still_has_functions)
{
    SCOPED_BUFFER image = {0};
    assert_true(buffer_read_file(&image, object_path(libc)));
    size_t size = image.size;
    Elf64_Ehdr *copy = (Elf64_Ehdr *)image.data;
    copy->e_shoff = copy->e_shnum = copy->e_shstrndx = 0;
    struct object *bare;
    assert_no_error(object_open_image(copy, size, "bare", &bare));
    assert_string_equal(name_at(bare, "__libc_malloc"), "malloc");
    assert_true(object_find_symbol(bare, "malloc")->exported);
    assert_int_equal(object_eh_frame(bare)->entries.count, object_eh_frame(libc)->entries.count);
    object_close(bare);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_of_any_spread_are_sorted),
        cmocka_unit_test(exported_functions_are_where_the_loader_finds_them),
        cmocka_unit_test(functions_have_their_plainest_name_and_do_not_overlap),
        cmocka_unit_test(a_debug_frame_may_be_64_bit),
        cmocka_unit_test(a_row_may_start_at_a_given_address),
        cmocka_unit_test(every_row_of_frame_information_is_as_libdw_reads_it),
        cmocka_unit_test(inferred_frames_agree_with_the_compilers_tables),
        cmocka_unit_test(relocations_yield_what_the_loader_wrote),
        cmocka_unit_test(landing_pads_lie_in_functions),
        cmocka_unit_test(a_file_without_section_headers_still_has_functions),
    };
    return cmocka_run_group_tests(tests, open_libc, close_libc);
}
