#include "engine/program/image.h"

#include "base/clock.h"
#include "patch/template.h"

void module_release(struct module *module)
{
    if (--module->owners)
        return;
    if (module->patching)
        patching_free(module->patching);
    free(module->patching);
    free(module->exits);
    free(module->definitions_applied);
    VECTOR_FREE(&module->semaphores);
    map_free(&module->armed_ifuncs);
    for (size_t i = 0; i < INNER_SOURCE_COUNT; i++)
        map_free(&module->source_marks[i]);
    free(module);
}

struct module *module_copy(const struct module *module)
{
    struct module *copy = memory_copy(module, sizeof *module);
    copy->owners = 1;
    copy->definitions_applied =
        memory_copy(module->definitions_applied, module->binary->definition_count * sizeof(bool));
    VECTOR_UNSHARE(&copy->semaphores);
    copy->armed_ifuncs = map_copy(&module->armed_ifuncs);
    for (size_t i = 0; i < INNER_SOURCE_COUNT; i++)
        copy->source_marks[i] = map_copy(&module->source_marks[i]);
    if (module->patching) {
        copy->patching = NEW(struct patching);
        patching_copy(copy->patching, module->patching);
        copy->exits = memory_copy(module->exits, module->binary->code->function_count);
    }
    return copy;
}

struct image *image_new(void)
{
    struct image *image = NEW(struct image);
    image->owners = 1;
    /* An image may get the address of one that has gone, but not its generations. */
    image->generation = (unsigned)hash_number(clock_now());
    pthread_mutex_init(&image->lock, NULL);
    return image;
}

struct image *image_fork(const struct image *image)
{
    struct image *copy = image_new();
    code_history_fork(&copy->history, &image->history);
    VECTOR_EACH (module, &image->modules) {
        (*module)->owners++;
        VECTOR_PUSH(&copy->modules, *module);
    }
    MAP_EACH (entry, &image->homes)
        map_put(&copy->homes, entry->key, entry->value);
    return copy;
}

struct image *image_share(struct image *image)
{
    image->owners++;
    return image;
}

void image_release(struct image *image)
{
    if (--image->owners)
        return;
    VECTOR_EACH (module, &image->modules)
        module_release(*module);
    VECTOR_FREE(&image->modules);
    code_history_free(&image->history);
    map_free(&image->homes);
    pthread_mutex_destroy(&image->lock);
    free(image);
}

struct module *image_add(struct image *image, struct binary *binary, uint64_t bias)
{
    struct module *module = NEW(struct module);
    module->owners = 1;
    module->binary = binary;
    module->bias = bias;
    module->range = binary_range(binary, bias);
    module->definitions_applied = NEW_ARRAY(bool, binary->definition_count);
    pthread_mutex_lock(&image->lock);
    VECTOR_PUSH(&image->modules, module);
    pthread_mutex_unlock(&image->lock);
    return module;
}

void image_add_copy(struct image *image, const struct module *original, struct memory_range range)
{
    const struct code_map *code = original->binary->code;
    uint64_t bias = range.start.value - code_address(code, code->copied_start).value;
    struct module *copy = image_add(image, original->binary, bias);
    pthread_mutex_lock(&image->lock);
    copy->range = range;
    pthread_mutex_unlock(&image->lock);
    copy->is_copy = copy->has_source_hooks = true;
    copy->copies_main = original->is_main;
}

void image_move(struct image *image, size_t from, size_t to)
{
    pthread_mutex_lock(&image->lock);
    struct module **modules = image->modules.items;
    struct module *moved = modules[from];
    for (; from < to; from++)
        modules[from] = modules[from + 1];
    for (; from > to; from--)
        modules[from] = modules[from - 1];
    modules[to] = moved;
    pthread_mutex_unlock(&image->lock);
}

void image_remove(struct image *image, size_t index)
{
    image_move(image, index, image->modules.count - 1);
    pthread_mutex_lock(&image->lock);
    module_release(image->modules.items[--image->modules.count]);
    image->generation++;
    pthread_mutex_unlock(&image->lock);
}

struct module *image_edit(struct image *image, size_t index)
{
    struct module *module = image->modules.items[index];
    if (module->owners == 1) {
        if (module->patching)
            patching_make_own(module->patching);
        return module;
    }
    struct module *copy = module_copy(module);
    pthread_mutex_lock(&image->lock);
    image->modules.items[index] = copy;
    pthread_mutex_unlock(&image->lock);
    module_release(module);
    return copy;
}

struct module *image_edit_code(struct image *image, size_t index)
{
    struct module *module = image_edit(image, index);
    if (module->patching)
        return module;
    struct code_map *code = binary_code(module->binary);
    if (!code)
        return NULL;
    module->patching = NEW(struct patching);
    patching_init(module->patching, code, module->bias);
    if (module->is_copy) {
        module->patching->plan.start = code->copied_start;
        module->patching->plan.end = code->copied_end;
    }
    /* Mono reads its calls and its PLT as instructions, and rewrites them. */
    if (object_find_symbol(module->binary->object, "mono_aot_file_info"))
        module->broken = SKIP_UNTOUCHABLE;
    /* A task that was preempted keeps its PC where we cannot find it. */
    module->patching->plan.one_instruction_a_window =
        image->was_running && code->language->scheduler;
    pthread_mutex_lock(&image->lock);
    module->exits = NEW_ARRAY(uint8_t, code->function_count);
    pthread_mutex_unlock(&image->lock);
    return module;
}

void image_take_plan(struct image *image, size_t index, const struct module *planned,
                     const struct stub_template *stubs)
{
    const struct module *own = image->modules.items[index];
    size_t applied_size = own->binary->definition_count * sizeof(bool);
    /* One that the round left alone stays shared with the process's forks. */
    if (!stubs && own->has_watchers == planned->has_watchers &&
        own->watches_calls == planned->watches_calls && own->broken == planned->broken &&
        memcmp(own->definitions_applied, planned->definitions_applied, applied_size) == 0)
        return;
    struct module *module = image_edit(image, index);
    module->has_watchers = planned->has_watchers;
    module->watches_calls = planned->watches_calls;
    module->broken = planned->broken;
    memcpy(module->definitions_applied, planned->definitions_applied, applied_size);
    if (!stubs)
        return;
    module->patching = NEW(struct patching);
    template_lend(stubs, module->patching, module->bias);
    pthread_mutex_lock(&image->lock);
    module->exits = memory_copy(planned->exits, module->binary->code->function_count);
    pthread_mutex_unlock(&image->lock);
}

size_t image_module_at(const struct image *image, struct live_address address)
{
    for (size_t i = 0; i < image->modules.count; i++)
        if (range_holds(image->modules.items[i]->range, address))
            return i;
    return NO_MODULE;
}

const struct patching *image_patching_at(const struct image *image, struct live_address address)
{
    size_t index = image_module_at(image, address);
    return index == NO_MODULE ? NULL : image->modules.items[index]->patching;
}

const struct module *image_stub_owner(const struct image *image, struct live_address address,
                                      const struct arena **arena)
{
    VECTOR_EACH (module, &image->modules) {
        *arena = (*module)->patching ? patching_arena_at((*module)->patching, address) : NULL;
        if (*arena)
            return *module;
    }
    return NULL;
}

enum jump_target image_classify_jump(struct image *image, struct live_address target)
{
    enum jump_target result = TARGET_UNWATCHED;
    pthread_mutex_lock(&image->lock);
    size_t index = image_module_at(image, target);
    const struct module *module = index == NO_MODULE ? NULL : image->modules.items[index];
    if (module && module->exits) {
        const struct code_map *code = module->binary->code;
        uint32_t at = code_offset(code, address_to_file(target, module->bias));
        uint32_t function = at == NO_OFFSET ? NO_FUNCTION : code_map_function_at(code, at);
        if (function == NO_FUNCTION)
            result = TARGET_LINKAGE;
        else if (module->exits[function] == EXITS_ARMED)
            result = TARGET_WATCHED;
    }
    pthread_mutex_unlock(&image->lock);
    return result;
}
