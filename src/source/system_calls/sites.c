#include "source/system_calls/sites.h"

#include "arch/system_calls.h"
#include "base/page.h"
#include "base/sort.h"
#include "engine/plan/round.h"
#include "engine/ptrace/tracees.h"

/* A module's marks have the cover of each instruction by its address, plus 1; and these two. */
enum {
    MARK_FIRST_HOOKED,
    MARK_FIRST_UNCOVERED,
};

/* Data among code seldom decodes as so many instructions in a row. */
enum {
    CREDIBLE_BEFORE = 24,
    CREDIBLE_AFTER = 12
};

struct call_instruction {
    struct file_address address;
    long number; /* that the instruction before it loads, or -1 */
};

struct instruction_list {
    VECTOR(struct call_instruction) all;
};

/* Decodes straight through one function, or one gap between two, as far as it is asked to. */
struct walk {
    struct binary *binary;
    struct file_address start; /* of the section */
    struct cursor bytes;
    size_t from, until; /* the function or the gap */
    bool is_gap;
    size_t at;
    unsigned valid; /* how many instructions in a row have led to `at` */
};

static struct instruction decode_at(const struct walk *walk, size_t at)
{
    return instruction_decode(walk->binary->decoder, walk->bytes.at + at,
                              cursor_left(&walk->bytes) - at);
}

static void enter_range(struct walk *walk, size_t offset)
{
    size_t count;
    const struct function *functions = object_functions(walk->binary->object, &count);
    const uint64_t base = walk->start.value, address = base + offset;
    size_t before = count_keys_up_to(functions, count, sizeof *functions, address);
    uint64_t from = before ? functions[before - 1].address.value : 0;
    uint64_t end = before ? from + functions[before - 1].size : 0;
    walk->is_gap = address >= end;
    if (walk->is_gap) {
        from = end;
        end = before < count ? functions[before].address.value : UINT64_MAX;
    }
    walk->at = walk->from = MAX(from, base) - base;
    walk->until = MIN(end - base, cursor_left(&walk->bytes));
    walk->valid = CREDIBLE_BEFORE;
}

static bool is_instruction(struct walk *walk, size_t offset)
{
    if (offset < walk->from || offset >= walk->until)
        enter_range(walk, offset);
    while (walk->at < offset) {
        struct instruction instruction = decode_at(walk, walk->at);
        walk->valid = instruction.flow == FLOW_INVALID ? 0 : walk->valid + 1;
        walk->at += instruction.length;
    }
    if (walk->at != offset || walk->valid < CREDIBLE_BEFORE)
        return false;
    for (size_t i = 0, at = offset; i < CREDIBLE_AFTER && at < walk->until; i++) {
        struct instruction instruction = decode_at(walk, at);
        if (instruction.flow == FLOW_INVALID)
            return false;
        at += instruction.length;
    }
    return true;
}

static const uint8_t *find_bytes(struct cursor within, const uint8_t *from, struct cursor wanted)
{
    return cursor_left(&wanted)
               ? memmem(from, (size_t)(within.end - from), wanted.at, cursor_left(&wanted))
               : NULL;
}

static void search_code(struct catalog *catalog, struct binary *binary, struct file_address start,
                        uint64_t size, struct instruction_list *out)
{
    struct walk walk = {binary, start, .bytes = object_bytes_in(binary->object, start, size)};
    const uint8_t *first = walk.bytes.at;
    if (!cursor_left(&walk.bytes))
        return;
    for (const uint8_t *at = first; (at = find_bytes(walk.bytes, at, system_call_instruction()));
         at++) {
        size_t offset = (size_t)(at - first);
        long number = system_call_number_set_by(cursor_over(first, offset));
        number = number < CALL_NUMBERS ? number : -1;
        /* In a gap, decoding may have begun in the middle of an instruction. */
        if (is_instruction(&walk, offset) || (walk.is_gap && number >= 0))
            VECTOR_PUSH(&out->all, (struct call_instruction){{start.value + offset}, number});
    }
    walk.until = 0;
    for (const uint8_t *at = first;
         (at = find_bytes(walk.bytes, at, narrow_system_call_instruction())); at++) {
        long number = system_call_number_set_by(cursor_over(first, (size_t)(at - first)));
        if (number >= 0 && number < CALL_NUMBERS && is_instruction(&walk, (size_t)(at - first)))
            catalog_warn_of_omission(catalog, "%s can make 32-bit system calls, which are not seen",
                                     binary_path(binary));
    }
}

/* Most objects have none, which shows without decoding much of them. */
static const struct instruction_list *instructions_of(struct call_source *source,
                                                      struct binary *binary)
{
    struct instruction_list *list = map_get_pointer(&source->instructions, (uintptr_t)binary);
    if (list)
        return list;
    list = NEW(struct instruction_list);
    map_put_pointer(&source->instructions, (uintptr_t)binary, list);
    struct catalog *catalog = source->setup->catalog;
    bool has_sections = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(object_elf(binary->object), section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        has_sections = true;
        search_code(catalog, binary, FILE_ADDRESS(header.sh_addr), header.sh_size, list);
    }
    size_t count;
    const GElf_Phdr *segments = object_segments(binary->object, &count);
    for (size_t i = 0; i < count && !has_sections; i++)
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X))
            search_code(catalog, binary, FILE_ADDRESS(segments[i].p_vaddr), segments[i].p_filesz,
                        list);
    return list;
}

void call_sites_free(struct call_source *source)
{
    MAP_EACH (entry, &source->instructions) {
        struct instruction_list *list = map_value_pointer(entry->value);
        VECTOR_FREE(&list->all);
        free(list);
    }
    map_free(&source->instructions);
    map_free(&source->sites);
}

static void trace_at(struct code_map *code, uint32_t at)
{
    uint32_t function = code_map_function_at(code, at);
    if (function != NO_FUNCTION)
        code_map_trace(code, function);
}

static void add_hook(struct call_source *source, struct module *module, struct crossing way,
                     enum hook_stage stage, enum call_site_kind kind)
{
    const struct call_site wanted = {(int32_t)(way.to - way.from), kind, module->is_loader};
    uint64_t key = (uint64_t)(uint32_t)wanted.distance << 8 | kind << 1 | wanted.is_in_loader;
    const struct call_site *site = map_get_pointer(&source->sites, key);
    if (!site) {
        site = pool_copy(&source->kinds.forms.pool, &wanted, sizeof wanted);
        map_put_pointer(&source->sites, key, site);
    }
    uint32_t program =
        patching_add_program(module->patching, (struct hook_program){site, .size = sizeof *site});
    patching_add_hook(module->patching,
                      (struct hook){way.from, source_word(INNER_SOURCE_SYSTEM_CALLS, 0), program,
                                    stage, .action = HOOK_PROBE});
}

/*
 * The instruction stays where it is, so each way to it gets a hook: after the instruction before,
 * and on each jump. `has_stack_after` is false where the thread may have unmapped its own.
 */
static enum call_cover hook_instruction(struct call_source *source, struct module *module,
                                        uint32_t at, bool has_stack_after)
{
    struct plan *plan = &module->patching->plan;
    struct code_map *code = plan->map;
    if (at == NO_OFFSET || !at)
        return COVER_NONE;
    trace_at(code, at - 1);
    trace_at(code, at);
    uint32_t previous = code_map_previous(code, at);
    bool falls = previous != NO_OFFSET && instruction_falls_through(code_decode(code, previous));
    SCOPED_FREE jump_list jumps = {0};
    plan_find_jumps_into(plan, at, at + 1, &jumps);
    if ((code->facts[at] & (BYTE_PINNED | BYTE_ROOT)) || (!falls && !jumps.count) ||
        (falls &&
         (instruction_is_call(code_decode(code, previous)) || !plan_cover(plan, previous))))
        return COVER_NONE;
    VECTOR_EACH (jump, &jumps) {
        trace_at(code, jump->from);
        if (!plan_cover(plan, jump->from))
            return COVER_NONE;
    }
    uint32_t next = at + code_decode(code, at).length;
    bool ends = has_stack_after && next < code->size && plan_cover(plan, next);
    enum call_site_kind kind = ends ? CALL_SITE_BEFORE : CALL_SITE_BEFORE_STOP;
    if (falls)
        add_hook(source, module, (struct crossing){previous, at}, STAGE_AFTER, kind);
    VECTOR_EACH (jump, &jumps)
        add_hook(source, module, *jump, STAGE_EXIT, kind);
    if (ends)
        add_hook(source, module, (struct crossing){next, at}, STAGE_INSTRUCTION, CALL_SITE_AFTER);
    return ends ? COVER_BOTH : COVER_ENTRY;
}

/* The tracer sees these anyway. A thread that exits may have no stack for a hook. */
static bool is_left_to_tracer(const struct call_instruction *instruction)
{
    return instruction->number == __NR_exit || instruction->number == __NR_rt_sigreturn;
}

static bool unmaps_own_stack(const struct instruction_list *list,
                             const struct call_instruction *instruction)
{
    enum {
        NEAR = 32
    };
    const struct call_instruction *next = instruction + 1;
    return next <= VECTOR_LAST(&list->all) && next->number == __NR_exit &&
           instruction->number == __NR_munmap &&
           next->address.value - instruction->address.value < NEAR;
}

void call_sites_plan(struct inner_source *inner, struct round *round, size_t index)
{
    struct call_source *source = call_source_of(inner);
    struct module *module = round->image->modules.items[index];
    const struct instruction_list *list = instructions_of(source, module->binary);
    if (!list->all.count || module->is_copy)
        return;
    bool has_code = image_edit_code(round->image, index);
    module = image_edit(round->image, index);
    struct map *marks = &module->source_marks[INNER_SOURCE_SYSTEM_CALLS];
    VECTOR_EACH (each, &list->all) {
        if (is_left_to_tracer(each))
            continue;
        enum call_cover cover =
            has_code && !module->broken
                ? hook_instruction(source, module, code_offset(module->binary->code, each->address),
                                   !unmaps_own_stack(list, each))
                : COVER_NONE;
        uint64_t first = cover == COVER_NONE ? MARK_FIRST_UNCOVERED : MARK_FIRST_HOOKED;
        if (!map_get(marks, first))
            map_put(marks, first, each->address.value);
        map_put(marks, each->address.value, cover + 1);
    }
}

/* A module can break after its first round, whose hooks then go on working. */
static bool has_lost_hooks(const struct module *module)
{
    return module->broken && (!module->patching || !module->patching->written_sets);
}

struct file_address module_find_uncovered(const struct module *module)
{
    const struct map *marks = &module->source_marks[INNER_SOURCE_SYSTEM_CALLS];
    uint64_t uncovered = map_get(marks, MARK_FIRST_UNCOVERED);
    return FILE_ADDRESS(uncovered || !has_lost_hooks(module) ? uncovered
                                                             : map_get(marks, MARK_FIRST_HOOKED));
}

enum call_cover call_cover_at(const struct process *process, struct live_address instruction)
{
    const struct arena *arena;
    size_t index = image_module_at(process->image, instruction);
    const struct module *module = index == NO_MODULE ? NULL : process->image->modules.items[index];
    uint64_t mark = module ? map_get(&module->source_marks[INNER_SOURCE_SYSTEM_CALLS],
                                     address_to_file(instruction, module->bias).value)
                           : 0;
    if (mark)
        return has_lost_hooks(module) ? COVER_NONE : (enum call_cover)(mark - 1);
    /* The trampoline ends the page that has the remainder and the detours too. */
    bool is_ours = instruction.value / PAGE == process->trampoline.value / PAGE ||
                   image_stub_owner(process->image, instruction, &arena);
    return is_ours ? COVER_OURS : COVER_NONE;
}
