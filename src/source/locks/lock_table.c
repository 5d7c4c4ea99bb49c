#include "source/locks/lock_table.h"

#include "base/text.h"
#include "base/units.h"
#include "object/dwarf/data_names.h"

#include <inttypes.h>

enum {
    MOST_LOCKS = 250000,
    MOST_LIVES = 100,
    LONGEST_NAME = 400,
};

static const char *const kind_names[LOCK_KIND_COUNT] = {
    [LOCK_MUTEX] = "mutex",         [LOCK_READ] = "read",   [LOCK_WRITE] = "write",
    [LOCK_SEMAPHORE] = "semaphore", [LOCK_FUTEX] = "futex",
};

static struct map *locks_of(struct lock_table *table, struct lock_identity identity)
{
    if (identity.place)
        return &table->shared;
    struct map *locks = map_get_pointer(&table->images, (uintptr_t)identity.image);
    if (!locks) {
        locks = NEW(struct map);
        map_put_pointer(&table->images, (uintptr_t)identity.image, locks);
    }
    return locks;
}

/* Locks are aligned, so a futex is kept apart from any lock that it is part of. */
static uint64_t key_of(struct lock_identity identity)
{
    return (identity.place ? identity.place : identity.address) + (identity.kind == LOCK_FUTEX);
}

static bool append_variable(struct buffer *out, struct lock_identity identity)
{
    struct image *image = identity.image;
    struct code_load found = {0};
    pthread_mutex_lock(&image->lock);
    VECTOR_EACH (load, &image->history.loads)
        if (range_holds(load->range, LIVE_ADDRESS(identity.address)))
            found = *load;
    pthread_mutex_unlock(&image->lock);
    struct object *object = found.binary ? code_file_object(found.binary->names) : NULL;
    return object && object_name_data(object, FILE_ADDRESS(identity.address - found.bias), out);
}

static const char *name_lock(struct lock_table *table, struct lock_identity identity, unsigned life)
{
    SCOPED_BUFFER name = {0};
    if (identity.is_gil)
        buffer_text(&name, "GIL");
    else if (!append_variable(&name, identity))
        buffer_format(&name, "0x%" PRIx64, identity.address);
    if (name.size > LONGEST_NAME) {
        name.size = LONGEST_NAME;
        buffer_text(&name, ELLIPSIS);
    }
    if (life > 1)
        buffer_format(&name, "%c%u%s", LOCK_LIFE_MARK, life, life == MOST_LIVES ? "+" : "");
    return pool_text(&table->pool, buffer_string(&name), name.size);
}

static struct lock *new_lock(struct lock_table *table, struct lock lock)
{
    SCOPED_BUFFER fields = {0};
    lock.id = ++table->count;
    lock_write_fields(&lock, lock.family, &fields);
    lock.fields = pool_copy(&table->pool, fields.data, fields.size);
    lock.fields_size = (uint32_t)fields.size;
    return pool_copy(&table->pool, &lock, sizeof lock);
}

static struct lock *all_others(struct lock_table *table)
{
    if (!table->others) {
        table->others = new_lock(table, (struct lock){.name = "[other locks]"});
        catalog_warn(table->catalog,
                     "after the first %s locks, those that nobody waits for are counted together "
                     "as %s",
                     units_count(MOST_LOCKS).text, table->others->name);
    }
    return table->others;
}

struct lock *lock_table_find(struct lock_table *table, struct lock_identity identity,
                             bool is_contended)
{
    struct map *locks = locks_of(table, identity);
    struct lock *last = map_get_pointer(locks, key_of(identity));
    enum lock_kind family = identity.kind == LOCK_READ ? LOCK_WRITE : identity.kind;
    if (LIKELY(last && ((!last->has_ended && last->family == family) || last->life == MOST_LIVES)))
        return last;
    if (table->count >= MOST_LOCKS && !is_contended)
        return all_others(table);
    unsigned life = last ? last->life + 1 : 1;
    struct lock *lock =
        new_lock(table, (struct lock){identity.address, .life = (uint16_t)life, .family = family,
                                      .name = name_lock(table, identity, life)});
    map_put_pointer(locks, key_of(identity), lock);
    return lock;
}

struct lock *lock_table_peek(struct lock_table *table, struct lock_identity identity)
{
    return map_get_pointer(locks_of(table, identity), key_of(identity));
}

void lock_table_renew(struct lock_table *table, struct lock_identity identity)
{
    struct lock *lock = lock_table_peek(table, identity);
    if (lock && lock->life < MOST_LIVES)
        lock->has_ended = true;
}

void lock_table_forget_image(struct lock_table *table, const struct image *image)
{
    SCOPED_FREE struct map *locks = map_value_pointer(map_remove(&table->images, (uintptr_t)image));
    if (locks)
        map_free(locks);
}

void lock_table_free(struct lock_table *table)
{
    MAP_EACH (entry, &table->images) {
        map_free(map_value_pointer(entry->value));
        free(map_value_pointer(entry->value));
    }
    VECTOR_EACH (contention, &table->contentions) {
        VECTOR_FREE(&(*contention)->waits);
        VECTOR_FREE(&(*contention)->turns);
    }
    VECTOR_FREE(&table->contentions);
    map_free(&table->images);
    map_free(&table->shared);
    pool_free(&table->pool);
}

struct contention *lock_contention(struct lock_table *table, struct lock *lock)
{
    if (!lock->contention) {
        lock->contention = POOL_NEW(&table->pool, struct contention);
        VECTOR_PUSH(&table->contentions, lock->contention);
    }
    return lock->contention;
}

void lock_write_fields(const struct lock *lock, enum lock_kind kind, struct buffer *payload)
{
    if (lock->fields && kind == lock->family)
        return buffer_append(payload, lock->fields, lock->fields_size);
    value_write_text(payload, VALUE_STRING, lock->name, strlen(lock->name));
    value_write_text(payload, VALUE_STRING, kind_names[kind], strlen(kind_names[kind]));
    value_write_number(payload, VALUE_HEX, lock->address);
    value_write_number(payload, VALUE_UNSIGNED, lock->id);
}
