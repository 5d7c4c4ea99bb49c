#include "engine/plan/kept_plans.h"

#include "patch/template.h"

/* Of the code that all the kept plans cover, and of one image's. */
#define MOST_KEPT_BYTES (64 << 20)
#define MOST_CODE_BYTES (32 << 20)
/* A plan has a byte for each byte of code, so with fewer hooks it is not worth its memory. */
#define CODE_BYTES_A_HOOK 1024

enum sighting {
    NOT_SEEN,
    SEEN,
    SEEN_AND_NOT_KEPT, /* its stubs make no template */
};

struct kept_plan {
    uint64_t key;
    VECTOR(struct module *) modules;      /* copies, without their patchings */
    VECTOR(struct stub_template *) stubs; /* for each of them; NULL unless its plan is new */
    VECTOR(struct planned_points) points;
    bool watches_loader;
};

static uint64_t mix(uint64_t hash, uint64_t number)
{
    return hash_number(hash ^ hash_number(number));
}

/* Of what the rounds so far have planned in a module, as far as a later round looks at it. */
static uint64_t hash_of_plan(const struct module *module)
{
    if (!module->patching)
        return 0;
    uint64_t hash = hash_bytes(module->exits, module->binary->code->function_count);
    return mix(mix(hash, module->patching->hooks.count), patching_has_work(module->patching)) | 1;
}

static uint64_t key_of(const struct round *round, uint64_t stage)
{
    const struct definitions *definitions = round->definitions;
    const uint64_t facts[] = {stage, round->is_static, round->counters_offset,
                              round->counter_capacity, definitions->removed_points.count};
    uint64_t key = hash_bytes(facts, sizeof facts);
    VECTOR_EACH (item, &round->image->modules) {
        const struct module *module = *item;
        const uint64_t own[] = {
            (uintptr_t)module->binary, hash_of_plan(module), module->broken,       module->is_main,
            module->is_loader,         module->has_watchers, module->watches_calls};
        key = mix(key, hash_bytes(own, sizeof own));
        for (size_t i = 0; i < definitions->list.count; i++)
            key = mix(key, module->definitions_applied[i] * 2U +
                               definitions_apply(definitions, i, round->image, module));
    }
    return key | 1;
}

/* Hooks that run C code, or have semaphores, hold addresses. */
static bool may_be_kept(const struct round *round)
{
    uint64_t size = 0;
    VECTOR_EACH (module, &round->image->modules)
        size += (*module)->is_copy ? MOST_CODE_BYTES : binary_code_size((*module)->binary);
    return size < MOST_CODE_BYTES && !round->image->was_running && !round->definitions->run_c_code;
}

/* Only a module's first plan stands by itself. `before` has the hash of each module's old plan. */
static bool is_worth_keeping(const struct image *image, const uint64_t *before)
{
    uint64_t hooks = 0, size = 0;
    for (size_t i = 0; i < image->modules.count; i++) {
        const struct module *module = image->modules.items[i];
        if (before[i] && before[i] != hash_of_plan(module))
            return false;
        if (before[i] || !module->patching)
            continue;
        if (module->semaphores.count || module->patching->programs.count)
            return false;
        hooks += module->patching->hooks.count;
        size += module->binary->code->size;
    }
    return hooks * CODE_BYTES_A_HOOK > size;
}

static void kept_plan_free(struct kept_plan *plan)
{
    VECTOR_EACH (module, &plan->modules)
        module_release(*module);
    VECTOR_FREE(&plan->modules);
    VECTOR_EACH (stubs, &plan->stubs)
        template_free(*stubs);
    VECTOR_FREE(&plan->stubs);
    VECTOR_FREE(&plan->points);
}

static bool keep(struct kept_plans *kept, uint64_t key, const struct round *round,
                 const uint64_t *before)
{
    struct kept_plan plan = {key, .watches_loader = round->watches_loader};
    uint64_t size = 0;
    for (size_t i = 0; i < round->image->modules.count; i++) {
        struct module module = *round->image->modules.items[i];
        const struct patching *planned = TAKE(module.patching);
        struct module *copy = module_copy(&module);
        bool is_new = planned && !before[i];
        copy->exits =
            is_new ? memory_copy(module.exits, module.binary->code->function_count) : NULL;
        VECTOR_PUSH(&plan.modules, copy);
        VECTOR_PUSH(&plan.stubs, is_new ? template_new(planned) : NULL);
        if (is_new && !*VECTOR_LAST(&plan.stubs)) {
            kept_plan_free(&plan);
            return false;
        }
        size += is_new ? module.binary->code->size : 0;
    }
    kept->code_size += size;
    VECTOR_EACH (points, &round->points)
        VECTOR_PUSH(&plan.points, *points);
    VECTOR_PUSH(&kept->all, plan);
    return true;
}

static bool reuse(struct round *round, const struct kept_plan *plan)
{
    struct image *image = round->image;
    if (plan->modules.count != image->modules.count)
        return false;
    /* The key is only a hash, and a plan for other code would wreck the program. */
    for (size_t i = 0; i < image->modules.count; i++)
        if (plan->modules.items[i]->binary != image->modules.items[i]->binary ||
            (plan->stubs.items[i] && image->modules.items[i]->patching))
            return false;
    for (size_t i = 0; i < image->modules.count; i++)
        image_take_plan(image, i, plan->modules.items[i], plan->stubs.items[i]);
    VECTOR_EACH (points, &plan->points)
        VECTOR_PUSH(&round->points, *points);
    round->watches_loader = plan->watches_loader;
    return true;
}

void round_plan_or_reuse(struct round *round, struct kept_plans *kept, uint64_t stage,
                         round_planner *plan, const void *data)
{
    if (!may_be_kept(round))
        return plan(round, data);
    uint64_t key = key_of(round, stage);
    VECTOR_EACH (earlier, &kept->all)
        if (earlier->key == key && reuse(round, earlier))
            return;
    SCOPED_VECTOR(uint64_t) before = {0};
    VECTOR_EACH (module, &round->image->modules)
        VECTOR_PUSH(&before, hash_of_plan(*module));
    plan(round, data);
    /* Most runs start one program, so a plan is kept only when it is made a second time. None is
     * ever given up: with more programs in turn than there is room for, none would be used. */
    enum sighting seen = map_get(&kept->seen, key);
    bool has_failed =
        seen == SEEN_AND_NOT_KEPT ||
        (seen == SEEN && kept->code_size < MOST_KEPT_BYTES &&
         is_worth_keeping(round->image, before.items) && !keep(kept, key, round, before.items));
    map_put(&kept->seen, key, has_failed ? SEEN_AND_NOT_KEPT : SEEN);
}

void kept_plans_free(struct kept_plans *kept)
{
    VECTOR_EACH (plan, &kept->all)
        kept_plan_free(plan);
    VECTOR_FREE(&kept->all);
    map_free(&kept->seen);
}
