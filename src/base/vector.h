/* Growable arrays of any type. All zero is an empty one. Growth moves the items. */
#ifndef BASE_VECTOR_H
#define BASE_VECTOR_H

#include "base/memory.h"

#include <string.h>

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define VECTOR_ITEM_SIZE(vector) sizeof(__typeof__((vector)->items[0]))

/* Makes room for `extra` more items. */
#define VECTOR_RESERVE(vector, extra)                                         \
    ((vector)->items = vector_with_room((vector)->items, &(vector)->capacity, \
                                        (vector)->count + (extra), VECTOR_ITEM_SIZE(vector)))

#define VECTOR_PUSH(vector, ...)                          \
    do {                                                  \
        VECTOR_RESERVE(vector, 1);                        \
        (vector)->items[(vector)->count] = (__VA_ARGS__); \
        (vector)->count++;                                \
    } while (0)

/* Grows to at least `wanted` items; the new ones are zero. */
#define VECTOR_EXTEND(vector, wanted)                                                          \
    ((vector)->items = vector_extended((vector)->items, &(vector)->count, &(vector)->capacity, \
                                       (wanted), VECTOR_ITEM_SIZE(vector)))

/* Appends the items of another vector, and frees that. */
#define VECTOR_MOVE_ALL(vector, from)                     \
    do {                                                  \
        VECTOR_RESERVE(vector, (from)->count);            \
        VECTOR_EACH (moved_, from)                        \
            (vector)->items[(vector)->count++] = *moved_; \
        VECTOR_FREE(from);                                \
    } while (0)

#define VECTOR_LAST(vector) (&(vector)->items[(vector)->count - 1])

#define VECTOR_EACH(item, vector)                                \
    for (__typeof__((vector)->items[0]) *item = (vector)->items; \
         (size_t)((item) - (vector)->items) < (vector)->count; (item)++)

#define VECTOR_SORT(vector, compare)                                                    \
    do {                                                                                \
        if ((vector)->count > 1)                                                        \
            qsort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare); \
    } while (0)

/* Gives a vector that was copied by assignment items of its own. */
#define VECTOR_UNSHARE(vector)                                                                   \
    ((vector)->items = memory_copy((vector)->items, (vector)->count * VECTOR_ITEM_SIZE(vector)), \
     (vector)->capacity = (vector)->count)

#define VECTOR_FREE(vector) \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* `items` is a vector's first member, so freeing through its address frees them. */
#define SCOPED_VECTOR(type) SCOPED_FREE VECTOR(type)

static inline void *vector_with_room(void *items, size_t *capacity, size_t wanted, size_t size)
{
    if (LIKELY(items && wanted <= *capacity))
        return items;
    *capacity = MAX(MAX(wanted, 8), *capacity * 2);
    return memory_resize(items, *capacity, size);
}

static inline void *vector_extended(void *items, size_t *count, size_t *capacity, size_t wanted,
                                    size_t size)
{
    if (LIKELY(items && wanted <= *count))
        return items;
    items = vector_with_room(items, capacity, wanted, size);
    if (wanted > *count) {
        memset((char *)items + *count * size, 0, (wanted - *count) * size);
        *count = wanted;
    }
    return items;
}

#endif
