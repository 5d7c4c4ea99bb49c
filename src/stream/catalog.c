#include "stream/catalog.h"

#include "stream/languages.h"

#define APPEND(table, item) stable_append(table, &(item), sizeof(__typeof__(item)))

static void unlock(struct catalog **catalog)
{
    pthread_mutex_unlock(&(*catalog)->lock);
}

#define LOCK_SCOPE(catalog)               \
    pthread_mutex_lock(&(catalog)->lock); \
    SCOPED(unlock) __attribute__((unused)) struct catalog *locked_ = (catalog)

struct catalog *catalog_new(void)
{
    struct catalog *catalog = NEW(struct catalog);
    pthread_mutex_init(&catalog->lock, NULL);
    APPEND(&catalog->types, (struct event_type){.name = ""});
    APPEND(&catalog->objects, (struct catalog_object){0});
    APPEND(&catalog->points, (struct point){.implicit = true});
    APPEND(&catalog->skips, (struct skip){0});
    APPEND(&catalog->contexts, (struct context){.comm = ""});
    APPEND(&catalog->renames, (struct rename){0});
    APPEND(&catalog->frames, (struct frame){0});
    APPEND(&catalog->stacks, (struct stack_node){0});
    APPEND(&catalog->warnings, (const char *){NULL});
    APPEND(&catalog->properties, (struct property){0});
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    struct stable_array *tables[] = {
        &catalog->types,    &catalog->objects,    &catalog->points, &catalog->skips,
        &catalog->contexts, &catalog->renames,    &catalog->frames, &catalog->stacks,
        &catalog->warnings, &catalog->properties,
    };
    struct map *indexes[] = {
        &catalog->string_index,    &catalog->object_index,  &catalog->frame_index,
        &catalog->stack_index,     &catalog->context_index, &catalog->skip_index,
        &catalog->repeated_stacks,
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        stable_free(tables[i]);
    for (size_t i = 0; i < COUNT_OF(indexes); i++)
        map_free(indexes[i]);
    pool_free(&catalog->pool);
    pthread_mutex_destroy(&catalog->lock);
    free(catalog);
}

/* Here and in intern_item, an item whose hash is taken by another goes under the next key. */
static const char *intern_string(struct catalog *catalog, const char *text)
{
    if (!text)
        return NULL;
    size_t length = strlen(text);
    for (uint64_t key = hash_bytes(text, length);; key++) {
        char *known = map_get_pointer(&catalog->string_index, key);
        if (!known) {
            known = pool_text(&catalog->pool, text, length);
            map_put_pointer(&catalog->string_index, key, known);
        }
        if (strcmp(known, text) == 0)
            return known;
    }
}

static uint32_t intern_item(struct stable_array *table, struct map *index, const void *item,
                            size_t size)
{
    for (uint64_t key = hash_bytes(item, size);; key++) {
        uint32_t id = (uint32_t)map_get(index, key);
        if (!id) {
            id = stable_append(table, item, size);
            map_put(index, key, id);
        }
        if (memcmp(stable_at(table, id, size), item, size) == 0)
            return id;
    }
}

const char *catalog_string(struct catalog *catalog, const char *text)
{
    LOCK_SCOPE(catalog);
    return intern_string(catalog, text);
}

uint32_t catalog_add_type(struct catalog *catalog, const struct event_type *type)
{
    LOCK_SCOPE(catalog);
    const char **names = pool_allocate(&catalog->pool, type->field_count * sizeof(char *));
    for (uint32_t i = 0; i < type->field_count; i++)
        names[i] = intern_string(catalog, type->field_names[i]);
    struct event_type copy = *type;
    copy.name = intern_string(catalog, type->name);
    copy.unit = intern_string(catalog, type->unit);
    copy.place = intern_string(catalog, type->place);
    copy.label = intern_string(catalog, type->label);
    copy.system_call = intern_string(catalog, type->system_call);
    copy.span = intern_string(catalog, type->span);
    copy.field_names = names;
    catalog->roles |= 1U << type->role;
    return APPEND(&catalog->types, copy);
}

uint32_t catalog_intern_object(struct catalog *catalog, const char *path, const char *build_id)
{
    LOCK_SCOPE(catalog);
    struct catalog_object object = {intern_string(catalog, path), intern_string(catalog, build_id),
                                    language_of_path(path)};
    if (object.language)
        catalog->has_languages = true;
    return intern_item(&catalog->objects, &catalog->object_index, &object, sizeof object);
}

static struct frame frame_with_own_strings(struct catalog *catalog, const struct frame *frame)
{
    struct frame copy = *frame;
    copy.symbol = intern_string(catalog, frame->symbol);
    copy.file = intern_string(catalog, frame->file);
    copy.unused = 0;
    return copy;
}

uint32_t catalog_intern_frame(struct catalog *catalog, const struct frame *frame)
{
    LOCK_SCOPE(catalog);
    struct frame copy = frame_with_own_strings(catalog, frame);
    return intern_item(&catalog->frames, &catalog->frame_index, &copy, sizeof copy);
}

uint32_t catalog_append_frame(struct catalog *catalog, const struct frame *frame)
{
    LOCK_SCOPE(catalog);
    struct frame copy = frame_with_own_strings(catalog, frame);
    return APPEND(&catalog->frames, copy);
}

uint32_t catalog_stack_without_interpreter(const struct catalog *catalog, uint32_t stack)
{
    const unsigned most_frames = 1024; /* so that a hostile recording cannot take for ever */
    for (unsigned i = 0; i < most_frames; i++) {
        const struct stack_node *node = catalog_stack(catalog, stack);
        if (!(catalog_frame(catalog, node->frame)->flags & FRAME_OF_INTERPRETER))
            break;
        stack = node->caller;
    }
    return stack;
}

/* An interpreter's own frames are folded away where they call, or are called by, its language. */
uint32_t catalog_intern_stack(struct catalog *catalog, uint32_t frame, uint32_t caller)
{
    if (catalog->has_languages && catalog->view != SONDE_FRAMES_ALL) {
        bool is_of_language = frame_language(catalog, frame);
        if (catalog->view == SONDE_FRAMES_NATIVE
                ? is_of_language
                : (catalog_frame(catalog, frame)->flags & FRAME_OF_INTERPRETER) &&
                      frame_language(catalog, catalog_stack(catalog, caller)->frame))
            return caller;
        if (is_of_language)
            caller = catalog_stack_without_interpreter(catalog, caller);
    }
    LOCK_SCOPE(catalog);
    struct stack_node node = {frame, caller};
    return intern_item(&catalog->stacks, &catalog->stack_index, &node, sizeof node);
}

uint32_t catalog_append_stack(struct catalog *catalog, uint32_t frame, uint32_t caller)
{
    uint32_t id = catalog_stack_end(catalog);
    uint32_t same = catalog_intern_stack(catalog, frame, catalog_stack_in_view(catalog, caller));
    if (same == id)
        return id;
    LOCK_SCOPE(catalog);
    map_put(&catalog->repeated_stacks, id, (uint64_t)same + 1);
    struct stack_node copy = *catalog_stack(catalog, same);
    return APPEND(&catalog->stacks, copy);
}

uint32_t catalog_stack_in_view(const struct catalog *catalog, uint32_t stack)
{
    uint64_t same = map_get(&catalog->repeated_stacks, stack);
    return same ? (uint32_t)(same - 1) : stack;
}

static uint64_t thread_key(int32_t pid, int32_t tid)
{
    return (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
}

static uint32_t add_context(struct catalog *catalog, struct context *context)
{
    if (!context->first)
        context->first = catalog_context_end(catalog);
    uint32_t id = APPEND(&catalog->contexts, *context);
    if (!context->fiber)
        map_put(&catalog->context_index, thread_key(context->pid, context->tid), id);
    return id;
}

uint32_t catalog_add_context(struct catalog *catalog, int32_t pid, int32_t tid, uint32_t fiber,
                             uint32_t first, const char *comm)
{
    LOCK_SCOPE(catalog);
    return add_context(catalog,
                       &(struct context){pid, tid, fiber, first, intern_string(catalog, comm)});
}

uint32_t catalog_thread_context(struct catalog *catalog, int32_t pid, int32_t tid, const char *comm)
{
    LOCK_SCOPE(catalog);
    comm = intern_string(catalog, comm);
    uint32_t id = (uint32_t)map_get(&catalog->context_index, thread_key(pid, tid));
    if (id && catalog_context(catalog, id)->comm == comm)
        return id;
    return add_context(catalog, &(struct context){pid, tid, 0, 0, comm});
}

uint32_t catalog_latest_context(struct catalog *catalog, int32_t pid, int32_t tid)
{
    LOCK_SCOPE(catalog);
    return (uint32_t)map_get(&catalog->context_index, thread_key(pid, tid));
}

void catalog_rename(struct catalog *catalog, uint32_t context, const char *comm)
{
    LOCK_SCOPE(catalog);
    struct rename change = {context, intern_string(catalog, comm)};
    struct context *item = stable_at(&catalog->contexts, context, sizeof *item);
    if (item->comm == change.comm)
        return;
    item->comm = change.comm;
    APPEND(&catalog->renames, change);
}

void catalog_skip(struct catalog *catalog, uint32_t point, const char *reason)
{
    LOCK_SCOPE(catalog);
    if (map_get(&catalog->skip_index, point))
        return;
    struct skip skip = {point, intern_string(catalog, reason)};
    map_put(&catalog->skip_index, point, APPEND(&catalog->skips, skip));
}

static void add_warning(struct catalog *catalog, bool is_omission, const char *format,
                        va_list arguments)
{
    SCOPED_FREE char *text = text_vformat(format, arguments);
    LOCK_SCOPE(catalog);
    const char *warning = intern_string(catalog, text);
    for (uint32_t id = 1; id < catalog_warning_end(catalog); id++)
        if (*catalog_warning(catalog, id) == warning)
            return;
    APPEND(&catalog->warnings, warning);
    if (!is_omission)
        return;
    /* The count may have come from a recording. */
    SCOPED_FREE char *count =
        text_format("%llu", catalog_number_property(catalog, PROPERTY_OMISSIONS) + 1ULL);
    struct property property = {intern_string(catalog, PROPERTY_OMISSIONS),
                                intern_string(catalog, count)};
    APPEND(&catalog->properties, property);
}

void catalog_warn(struct catalog *catalog, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_warning(catalog, false, format, arguments);
    va_end(arguments);
}

void catalog_warn_of_omission(struct catalog *catalog, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_warning(catalog, true, format, arguments);
    va_end(arguments);
}

void catalog_set_property(struct catalog *catalog, const char *key, const char *value)
{
    LOCK_SCOPE(catalog);
    struct property property = {intern_string(catalog, key), intern_string(catalog, value)};
    APPEND(&catalog->properties, property);
}

uint32_t catalog_add_point(struct catalog *catalog, const struct point *point)
{
    LOCK_SCOPE(catalog);
    atomic_store_explicit(&catalog->asked_points, catalog->asked_points + !point->implicit,
                          memory_order_relaxed);
    return APPEND(&catalog->points, *point);
}

void catalog_locate_point(struct catalog *catalog, uint32_t point, const char *file, uint32_t line)
{
    LOCK_SCOPE(catalog);
    struct point *item = stable_at(&catalog->points, point, sizeof *item);
    item->file = intern_string(catalog, file);
    item->line = line;
}

const char *catalog_find_property(const struct catalog *catalog, const char *key)
{
    for (uint32_t id = catalog_property_end(catalog); id-- > 1;)
        if (strcmp(catalog_property(catalog, id)->key, key) == 0)
            return catalog_property(catalog, id)->value;
    return NULL;
}

uint64_t catalog_number_property(const struct catalog *catalog, const char *key)
{
    const char *text = catalog_find_property(catalog, key);
    return text ? strtoull(text, NULL, 10) : 0;
}

const char *catalog_skip_reason(struct catalog *catalog, uint32_t point)
{
    LOCK_SCOPE(catalog);
    return catalog_skipped(catalog, (uint32_t)map_get(&catalog->skip_index, point))->reason;
}

static bool is_listed(pid_t id, const pid_t *ids)
{
    for (const pid_t *each = ids; each && *each; each++)
        if (*each == id)
            return true;
    return !ids;
}

bool context_is_among(const struct context *context, const pid_t *pids, const pid_t *tids)
{
    return is_listed(context->pid, pids) && is_listed(context->tid, tids);
}
