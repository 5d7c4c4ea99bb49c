/*
 * Keeps the events that lie inside a span or a call of one name, the host, and lends them the
 * fields that it had when it began.
 *
 * What comes in pairs stays whole. An exit goes with its enter, the end of a wait with its
 * beginning, and the freeing of a block with its allocation.
 */
#include "base/ranges.h"
#include "base/units.h"
#include "spans/relay.h"
#include "spans/spans.h"
#include "stream/allocation.h"
#include "stream/names.h"
#include "stream/signals.h"
#include "stream/waits.h"

/* An open span or call of the wanted name. */
struct host {
    struct link of_owner;
    struct key key;
    bool is_keyed;
    int32_t program_pid; /* or 0 */
    struct buffer lent;  /* one value for each of the lent names, as far as it has them */
};

/* Any open call. */
struct entered {
    struct host *host; /* if it is one */
    bool is_kept;
    size_t lent_offset; /* of what it was lent, in its stack's buffer */
};

struct entered_stack {
    VECTOR(struct entered) calls;
    struct buffer lent;
};

enum point_part {
    PART_UNKNOWN,
    PART_HOST,
    PART_GUEST,
};

struct within {
    struct relay relay;
    char *name;
    VECTOR(uint8_t) parts; /* an enum point_part for each point */

    name_vector lent_names;
    bool has_had_host, names_are_settled;

    VECTOR(struct entered_stack) stacks; /* by the `first` of their contexts */
    struct map hosts_by_owner, hosts_by_key;
    struct map
        programs; /* by pid: the hosts that are calls of -e processes, and hold all threads */
    struct map kept_waits[WAIT_KINDS]; /* the threads that are in one, by context_owner */
    struct map kept_blocks;
    struct map kept_holdings; /* by pid and resource: a struct ranges */
    uint64_t ambiguous;

    field_values values;
    struct key key;
    struct buffer payload;
};

static const struct catalog *inner_catalog(const struct within *within)
{
    return relay_inner_catalog(&within->relay);
}

static const struct event_type *type_of(const struct within *within, uint32_t point)
{
    return catalog_type(inner_catalog(within), catalog_point(inner_catalog(within), point)->type);
}

static bool has_wanted_name(const struct within *within, const char *name)
{
    return name && (strcmp(within->name, name) == 0 || glob_matches(within->name, name));
}

static bool is_host(struct within *within, uint32_t point)
{
    VECTOR_EXTEND(&within->parts, (size_t)point + 1);
    if (UNLIKELY(within->parts.items[point] == PART_UNKNOWN)) {
        const struct catalog *catalog = inner_catalog(within);
        const struct event_type *type = type_of(within, point);
        SCOPED_BUFFER scratch = {0};
        bool is_wanted =
            type->role == ROLE_CALL &&
            (has_wanted_name(within, point_event_name(catalog, point, &scratch)) ||
             ((type->naming == NAMING_BY_SYMBOL || !catalog_point(catalog, point)->object) &&
              has_wanted_name(within, point_symbol_name(catalog, point, &scratch))));
        within->parts.items[point] = is_wanted ? PART_HOST : PART_GUEST;
    }
    return within->parts.items[point] == PART_HOST;
}

/*
 * Every type gains the lent fields. A host leaves them out of its own events. Only the heap's news
 * of a process can come before the first host, and that is lent nothing.
 */
static uint32_t add_guest_type(struct relay *relay, uint32_t inner_type)
{
    struct within *within = CONTAINER_OF(relay, struct within, relay);
    struct event_type type = *catalog_type(inner_catalog(within), inner_type);
    SCOPED_FREE name_vector names = {0};
    SCOPED(pool_free) struct pool pool = {0};
    for (uint32_t i = 0; i < type.field_count; i++)
        VECTOR_PUSH(&names, type.field_names[i]);
    VECTOR_EACH (name, &within->lent_names) {
        bool is_taken = names_find(type.field_names, type.field_count, *name) != NO_FIELD;
        VECTOR_PUSH(&names, is_taken ? pool_format(&pool, "within.%s", *name) : *name);
    }
    within->names_are_settled = within->has_had_host;
    type.field_names = names.items;
    type.field_count = (uint32_t)names.count;
    return catalog_add_type(relay->stream.catalog, &type);
}

static void learn_lent_names(struct within *within, const struct event_type *type)
{
    name_vector *lent = &within->lent_names;
    for (uint32_t i = 0; i < within->values.count; i++) {
        const char *name = type->field_names[i];
        if (*within->values.items[i].at == VALUE_ABSENT ||
            names_find(lent->items, lent->count, name) != NO_FIELD)
            continue;
        if (within->names_are_settled)
            catalog_warn_of_omission(within->relay.stream.catalog,
                                     "the field %s is not lent, since the first %s lacked it", name,
                                     within->name);
        else
            VECTOR_PUSH(lent, name);
    }
}

/* Leaves the event's values in hand, and its key too if it has one. Returns whether it has. */
static bool read_key(struct within *within, const struct event *event)
{
    const struct event_type *type = type_of(within, event->point);
    fields_split(&within->values, event->payload, event->payload_size, type->field_count);
    uint32_t index = names_find(type->field_names, type->field_count, SPAN_KEY);
    return key_read(&within->key, catalog_context(inner_catalog(within), event->context)->pid,
                    fields_at(&within->values, index));
}

static struct host *open_host(struct within *within, const struct event *enter)
{
    const struct event_type *type = type_of(within, enter->point);
    const struct context *context = catalog_context(inner_catalog(within), enter->context);
    struct host *host = NEW(struct host);
    host->is_keyed = read_key(within, enter) && context_holds_keyed_span(context);
    learn_lent_names(within, type);
    within->has_had_host = true;
    VECTOR_EACH (name, &within->lent_names)
        fields_append(
            &host->lent,
            fields_at(&within->values, names_find(type->field_names, type->field_count, *name)));
    chain_add(&within->hosts_by_owner, context_owner(context), &host->of_owner);
    if (host->is_keyed)
        keys_add(&within->hosts_by_key, &host->key, &within->key);
    if (point_is_program(inner_catalog(within), enter->point)) {
        host->program_pid = context->pid;
        map_put_pointer(&within->programs, (uint32_t)context->pid, host);
    }
    return host;
}

static void close_host(struct within *within, struct host *host)
{
    chain_remove(&within->hosts_by_owner, &host->of_owner);
    if (host->is_keyed)
        chain_remove(&within->hosts_by_key, &host->key.link);
    if (host->program_pid)
        map_remove(&within->programs, (uint32_t)host->program_pid);
    buffer_free(&host->key.bytes);
    buffer_free(&host->lent);
    free(host);
}

/*
 * What an event is lent, or NULL if it is outside. An event with a key belongs to the keyed span of
 * that key, on any thread. Any other belongs to its thread's innermost host.
 */
static const struct buffer *find_loan(struct within *within, const struct event *event)
{
    static const struct buffer nothing;
    if (within->hosts_by_key.count && read_key(within, event)) {
        struct key *key = keys_find(&within->hosts_by_key, &within->key);
        return key ? &CONTAINER_OF(key, struct host, key)->lent : NULL;
    }
    const struct context *context = catalog_context(inner_catalog(within), event->context);
    struct link *link = chain_newest(&within->hosts_by_owner, context_owner(context));
    if (!link) {
        const struct host *program = map_get_pointer(&within->programs, (uint32_t)context->pid);
        return program ? &program->lent : NULL;
    }
    const struct host *host = CONTAINER_OF(link, struct host, of_owner);
    if (!host->is_keyed || link->older == link)
        return &host->lent;
    within->ambiguous += event->time >= within->relay.stream.from_ns;
    return &nothing;
}

/* What follows the values of the type's own fields, such as a kprobe's addresses, stays last. */
static void pass_with_loan(struct within *within, const struct event *event, const uint8_t *lent,
                           size_t size)
{
    struct event *passed = relay_pass(&within->relay, event);
    uint32_t field_count = type_of(within, event->point)->field_count;
    if (!within->lent_names.count)
        return;
    struct cursor rest =
        fields_split(&within->values, event->payload, event->payload_size, field_count);
    if (!size && !cursor_left(&rest))
        return;
    within->payload.size = 0;
    for (uint32_t i = 0; i < field_count; i++)
        fields_append(&within->payload, fields_at(&within->values, i));
    fields_split(&within->values, lent, size, within->lent_names.count);
    for (uint32_t i = 0; i < within->lent_names.count; i++)
        fields_append(&within->payload, fields_at(&within->values, i));
    buffer_append(&within->payload, rest.at, cursor_left(&rest));
    relay_set_payload(&within->relay, passed, &within->payload);
}

static struct entered_stack *stack_of(struct within *within, const struct event *event)
{
    uint32_t first = catalog_context(inner_catalog(within), event->context)->first;
    VECTOR_EXTEND(&within->stacks, (size_t)first + 1);
    return &within->stacks.items[first];
}

static void take_enter(struct within *within, const struct event *event)
{
    struct entered_stack *stack = stack_of(within, event);
    struct entered call = {.lent_offset = stack->lent.size, .is_kept = true};
    if (is_host(within, event->point)) {
        call.host = open_host(within, event);
        relay_pass(&within->relay, event);
    } else {
        const struct buffer *loan = find_loan(within, event);
        call.is_kept = loan != NULL;
        if (loan) {
            buffer_append(&stack->lent, loan->data, loan->size);
            pass_with_loan(within, event, loan->data, loan->size);
        }
    }
    VECTOR_PUSH(&stack->calls, call);
}

static void take_exit(struct within *within, const struct event *event)
{
    struct entered_stack *stack = stack_of(within, event);
    if (!stack->calls.count)
        return;
    const struct entered *call = &stack->calls.items[--stack->calls.count];
    size_t size = stack->lent.size - call->lent_offset;
    if (call->is_kept)
        pass_with_loan(within, event, size ? stack->lent.data + call->lent_offset : NULL, size);
    if (call->host)
        close_host(within, call->host);
    stack->lent.size = call->lent_offset;
}

/* Whether half of a wait is kept. `is_inside` says where it lies itself. */
static bool keeps_wait(struct within *within, const struct event *event, bool is_inside)
{
    const struct event_type *type = type_of(within, event->point);
    const struct context *context = catalog_context(inner_catalog(within), event->context);
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    bool is_switch = type->role == ROLE_SWITCH;
    struct map *kept = &within->kept_waits[is_switch ? WAIT_OFF_CPU : WAIT_SYSTEM_CALL];
    bool began_inside = map_remove(kept, context_owner(context));
    if (is_switch ? !value_read(&payload).number : type->ends_system_call)
        return began_inside || is_inside;
    if (is_inside)
        map_put(kept, context_owner(context), true);
    return is_inside;
}

static uint64_t block_id(int32_t pid, uint64_t pointer, bool is_of_own_allocator)
{
    return hash_number(hash_number((uint64_t)pid << 1 | is_of_own_allocator) ^ pointer);
}

/* Whether a call of an allocator is kept. `is_inside` says where it lies itself. */
static bool keeps_allocation(struct within *within, const struct event *event,
                             struct allocation call, bool is_inside)
{
    int32_t pid = catalog_context(inner_catalog(within), event->context)->pid;
    uint64_t freed = call.action == HEAP_FREE ? call.pointer : call.old_pointer;
    bool has_failed = call.action == HEAP_REALLOCATE && !call.pointer && call.size;
    if (freed && !has_failed)
        is_inside |=
            map_remove(&within->kept_blocks, block_id(pid, freed, call.own_allocator)) != 0;
    if (is_inside && call.action != HEAP_FREE && call.pointer)
        map_put(&within->kept_blocks, block_id(pid, call.pointer, call.own_allocator), true);
    return is_inside;
}

static struct ranges *kept_holdings(struct within *within, const struct event *event,
                                    enum resource resource)
{
    uint32_t pid = (uint32_t)catalog_context(inner_catalog(within), event->context)->pid;
    uint64_t key = (uint64_t)resource << 32 | pid;
    if (!map_get(&within->kept_holdings, key))
        map_put_pointer(&within->kept_holdings, key, NEW(struct ranges));
    return map_get_pointer(&within->kept_holdings, key);
}

/* As keeps_allocation, for a descriptor or a mapping. What replaces a kept one is kept too. */
static bool keeps_holding(struct within *within, const struct event *event, struct allocation call,
                          bool is_inside)
{
    struct ranges *kept = kept_holdings(within, event, call.resource);
    const uint64_t end = call.pointer + call.size;
    if (call.has_failed)
        return is_inside;
    if (call.action == HEAP_CHANGE)
        return is_inside || ranges_first(kept, call.pointer, end);
    is_inside |= ranges_erase(kept, call.old_pointer, call.old_pointer + call.old_size);
    is_inside |= ranges_erase(kept, call.pointer, end);
    if (is_inside && call.action != HEAP_FREE && call.size)
        ranges_add(kept, (struct range){.start = call.pointer, .end = end});
    return is_inside;
}

static void take_single(struct within *within, const struct event *event)
{
    const struct event_type *type = type_of(within, event->point);
    struct allocation call = {0};
    if (type->role == ROLE_ALLOCATION &&
        (!allocation_read(event->payload, event->payload_size, &call) ||
         action_is_of_process(call.action))) {
        if (call.action == HEAP_EXIT)
            ranges_free(kept_holdings(within, event, resource_of_event(type->name)));
        relay_pass(&within->relay, event);
        return;
    }
    const struct buffer *loan = find_loan(within, event);
    bool is_kept = loan != NULL || type->role == ROLE_CRASH;
    if (call.resource != RESOURCE_HEAP)
        is_kept = keeps_holding(within, event, call, is_kept);
    else if (type->role == ROLE_ALLOCATION)
        is_kept = keeps_allocation(within, event, call, is_kept);
    else if (type_is_half_of_wait(type))
        is_kept = keeps_wait(within, event, is_kept);
    if (is_kept)
        pass_with_loan(within, event, loan ? loan->data : NULL, loan ? loan->size : 0);
}

static struct sonde_error *finish(struct within *within)
{
    struct sonde_stream *stream = &within->relay.stream;
    bool is_found = false;
    for (uint32_t point = 1; !is_found && point < catalog_point_end(inner_catalog(within)); point++)
        is_found = is_host(within, point);
    if (!is_found && !stream->live)
        return error_hint(error_new("the recording has no span or %%call named '%s'", within->name),
                          "--span makes a span of two of its events.");
    if (!is_found)
        catalog_warn_of_omission(stream->catalog,
                                 "no span or %%call is named '%s', so nothing was within one",
                                 within->name);
    if (within->ambiguous && within->lent_names.count)
        catalog_warn(
            stream->catalog,
            "%s event%s inside several spans of %s at once, and so got the fields of none; "
            "a field `key` on an event says which one it belongs to",
            units_count(within->ambiguous).text, within->ambiguous == 1 ? " was" : "s were",
            within->name);
    return NULL;
}

static struct sonde_error *within_read(struct sonde_stream *stream, struct batch *out)
{
    struct within *within = CONTAINER_OF(stream, struct within, relay.stream);
    struct batch inner;
    TRY(relay_read(&within->relay, &inner));
    for (const struct event *event = inner.events; event < inner.events + inner.event_count;
         event++) {
        if (event->kind == EVENT_ENTER)
            take_enter(within, event);
        else if (event->kind == EVENT_EXIT)
            take_exit(within, event);
        else
            take_single(within, event);
    }
    if (inner.total_count)
        catalog_warn_of_omission(stream->catalog, "counts that were taken as totals are left out, "
                                                  "since they cannot be split by --within");
    inner.total_count = 0;
    if (inner.last)
        TRY(finish(within));
    relay_finish_batch(&within->relay, &inner, out);
    relay_keep_to_range(&within->relay, out);
    return NULL;
}

static void within_close(struct sonde_stream *stream)
{
    struct within *within = CONTAINER_OF(stream, struct within, relay.stream);
    VECTOR_EACH (stack, &within->stacks) {
        VECTOR_EACH (call, &stack->calls)
            if (call->host)
                close_host(within, call->host);
        VECTOR_FREE(&stack->calls);
        buffer_free(&stack->lent);
    }
    VECTOR_FREE(&within->stacks);
    VECTOR_FREE(&within->parts);
    VECTOR_FREE(&within->lent_names);
    VECTOR_FREE(&within->values);
    map_free(&within->programs);
    map_free(&within->hosts_by_owner);
    map_free(&within->hosts_by_key);
    for (size_t kind = 0; kind < WAIT_KINDS; kind++)
        map_free(&within->kept_waits[kind]);
    map_free(&within->kept_blocks);
    MAP_EACH (entry, &within->kept_holdings) {
        ranges_free(map_value_pointer(entry->value));
        free(map_value_pointer(entry->value));
    }
    map_free(&within->kept_holdings);
    buffer_free(&within->key.bytes);
    buffer_free(&within->payload);
    free(within->name);
    relay_free(&within->relay);
    free(within);
}

struct sonde_stream *within_over(struct sonde_stream *inner, const char *name)
{
    static const struct stream_operations operations = {within_read, within_close};
    struct within *within = NEW(struct within);
    within->name = text_copy(name);
    within->relay.add_type = add_guest_type;
    relay_init(&within->relay, inner, &operations);
    struct catalog *catalog = within->relay.stream.catalog;
    catalog_set_property(catalog, PROPERTY_WITHIN, name);
    catalog_set_property(catalog, PROPERTY_HEAP_PARTIAL, "yes");
    return &within->relay.stream;
}
