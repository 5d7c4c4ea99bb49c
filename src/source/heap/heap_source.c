#include "source/heap/heap_source.h"

#include "source/heap/python.h"
#include "target/selection.h"

#include <inttypes.h>

static struct heap_settings settings_for(const struct heap_source *source,
                                         const struct sonde_run_options *options)
{
    bool has_own = source->allocators.own.count;
    bool is_thinned = options->heap_sample_bytes || source->filter.condition;
    if (source->keeps_pairs && !is_thinned && !has_own && !options->stacks)
        return (struct heap_settings)HEAP_USUAL_SETTINGS;
    return (struct heap_settings){
        .min_size = source->filter.min_size,
        .max_size = source->filter.max_size,
        .sample_bytes = options->heap_sample_bytes,
        .selective = options->heap_sample_bytes || (source->keeps_pairs && is_thinned),
        .has_own = has_own,
        .no_frees = !source->keeps_pairs && source->filter.min_size,
        .allocation_stacks = source->keeps_pairs || options->stacks,
        .free_stacks = options->stacks,
        .doubtful_stacks = source->keeps_pairs && !is_thinned && !has_own,
    };
}

static void describe(struct heap_source *source, const char *filter)
{
    static const char *const fields[] = {"op", "ptr", "size", "old_ptr"};
    struct catalog *catalog = source->catalog;
    struct event_type type = {HEAP_EVENT, .field_names = fields, .field_count = COUNT_OF(fields),
                              .role = ROLE_ALLOCATION};
    source->type = catalog_add_type(catalog, &type);
    type.name = "heap:process";
    type.field_count = 1;
    source->process_point = catalog_add_point(
        catalog, &(struct point){.type = catalog_add_type(catalog, &type), .implicit = true});

    SCOPED_FREE char *sample_bytes = text_format("%" PRIu64, source->settings.sample_bytes);
    if (source->settings.sample_bytes)
        catalog_set_property(catalog, PROPERTY_HEAP_SAMPLE_BYTES, sample_bytes);
    if (filter)
        catalog_set_property(catalog, PROPERTY_HEAP_FILTER, filter);
    if (!source->settings.doubtful_stacks)
        catalog_set_property(catalog, PROPERTY_HEAP_PARTIAL, "yes");
}

static struct sonde_error *read_options(struct heap_source *source, const struct run_setup *setup)
{
    const struct sonde_run_options *options = &setup->options;
    if (run_is_system_wide(setup))
        return error_hint(error_new("the heap event needs a command or -p, not -a, -C or -G"),
                          "Attach to the processes of interest with -p PID,PID.");
    if (options->heap_sample_bytes > HEAP_MAX_SAMPLE_BYTES)
        return error_new("--heap-sample can be at most 1024G");
    TRY(heap_filter_parse(setup->selection->heap_filter, &source->filter));
    for (const char *const *text = options->allocators; text && *text; text++)
        TRY(allocators_add(&source->allocators, *text));
    source->keeps_pairs = !options->events_stand_alone;
    source->settings = settings_for(source, options);
    if (source->keeps_pairs && !source->filter.condition)
        source->resident = resident_watch_new(source->catalog);
    describe(source, setup->selection->heap_filter);
    return NULL;
}

struct sonde_error *heap_source_new(const struct run_setup *setup, struct heap_source **out)
{
    *out = NULL;
    if (setup->selection->kernel_heap)
        return NULL;
    if (!setup->selection->heap && (setup->options.allocators || setup->options.heap_sample_bytes))
        return error_new("--allocator and --heap-sample are for the heap event: add -e heap");
    if (!setup->selection->heap)
        return NULL;
    struct heap_source *source = NEW(struct heap_source);
    source->catalog = setup->catalog;
    struct sonde_error *error = read_options(source, setup);
    if (error)
        heap_source_free(&source->inner);
    else
        *out = source;
    return error;
}

void heap_source_free(struct inner_source *inner)
{
    struct heap_source *source = heap_source_of(inner);
    for (uint32_t i = 0; i < stable_count(&source->functions); i++)
        free(heap_source_function(source, i)->op_field.data);
    stable_free(&source->functions);
    resident_watch_free(source->resident);
    heap_filter_free(&source->filter);
    allocators_free(&source->allocators);
    map_free(&source->numbers);
    map_free(&source->python_allocators);
    pool_free(&source->pool);
    VECTOR_FREE(&source->ended);
    free(source);
}

static enum heap_action action_of(const struct heap_site *site)
{
    const struct heap_signature *signature = &site->signature;
    if (site->kind == HEAP_SITE_COLLECTED)
        return HEAP_COLLECTED;
    if (!signature->size)
        return HEAP_FREE;
    return signature->pointer ? HEAP_REALLOCATE : HEAP_ALLOCATE;
}

static void add_object(struct heap_source *source, struct object *object, uint32_t catalog_object)
{
    struct found_allocators found = allocators_find(&source->allocators, object);
    heap_find_python(source, object, &found);
    if (found.has_unseen_blocks)
        catalog_set_property(source->catalog, PROPERTY_HEAP_POOLS, "yes");
    if (found.unseen_heap)
        catalog_warn_of_omission(source->catalog,
                                 "%s is not seen, so of %s only what it gets from C's "
                                 "malloc is counted",
                                 found.unseen_heap, object_path(object));
    VECTOR_EACH (each, &found.all) {
        struct point point = {.address = each->address,
                              .symbol = catalog_string(source->catalog, each->symbol),
                              .type = source->type,
                              .object = catalog_object};
        struct heap_function function = {
            .point = catalog_add_point(source->catalog, &point),
            .action = action_of(&each->site),
            .op = each->op,
            .address = each->address,
            .site = each->site,
        };
        memset(buffer_reserve(&function.op_field, SHORT_OP_FIELD), 0, SHORT_OP_FIELD);
        allocation_write_op(&function.op_field, each->op, function.action,
                            each->site.signature.flags & HEAP_IS_OWN);
        stable_append(&source->functions, &function, sizeof function);
    }
    VECTOR_FREE(&found.all);
}

struct heap_numbers heap_source_search(struct heap_source *source, struct object *object,
                                       uint32_t catalog_object)
{
    struct heap_numbers *numbers = map_get_pointer(&source->numbers, (uintptr_t)object);
    if (!numbers) {
        numbers = POOL_NEW(&source->pool, struct heap_numbers);
        numbers->first = stable_count(&source->functions);
        add_object(source, object, catalog_object);
        numbers->end = stable_count(&source->functions);
        map_put_pointer(&source->numbers, (uintptr_t)object, numbers);
    }
    return *numbers;
}

void heap_source_warn(const struct inner_source *inner)
{
    const struct heap_source *source = heap_source_of(inner);
    VECTOR_EACH (own, &source->allocators.own) {
        if (!own->found)
            catalog_warn_of_omission(
                source->catalog, "the allocator %s is no function of anything that ran", own->name);
    }
    if (!stable_count(&source->functions))
        catalog_warn_of_omission(
            source->catalog, "no allocator was found: the program has no malloc, or is static and "
                             "stripped; --allocator names one of its own");
}
