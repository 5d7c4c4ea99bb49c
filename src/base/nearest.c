#include "base/nearest.h"

#include "base/buffer.h"

#include <ctype.h>

enum {
    LONGEST = 128,
    SHORTEST_PART = 3
};

/* Edits between two names, ignoring case; swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST + 1] = {0};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* SIZE_MAX for a name that is not near. One that contains the wanted name ranks after typos. */
static size_t distance_to(const char *wanted, const char *name)
{
    size_t wanted_length = strlen(wanted);
    size_t length = strlen(name);
    size_t allowed = MAX(wanted_length / 3, 2);
    if (MAX(length, wanted_length) <= MIN(MIN(length, wanted_length) + allowed, LONGEST)) {
        size_t distance = edit_distance(wanted, wanted_length, name, length);
        if (distance <= allowed && distance < wanted_length)
            return distance;
    }
    if (wanted_length >= SHORTEST_PART && strcasestr(name, wanted))
        return allowed + length - wanted_length;
    return SIZE_MAX;
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    size_t distance = distance_to(nearest->wanted, name);
    if (distance == SIZE_MAX)
        return;
    for (size_t i = 0; i < nearest->count; i++)
        if (strcmp(nearest->names[i], name) == 0)
            return;
    if (nearest->count == NEAREST_COUNT) {
        if (distance >= nearest->distances[NEAREST_COUNT - 1])
            return;
        free(nearest->names[--nearest->count]);
    }
    size_t at = nearest->count++;
    for (; at > 0 && nearest->distances[at - 1] > distance; at--) {
        nearest->names[at] = nearest->names[at - 1];
        nearest->distances[at] = nearest->distances[at - 1];
    }
    nearest->names[at] = text_copy(name);
    nearest->distances[at] = distance;
}

struct sonde_error *nearest_hint(struct nearest *nearest, struct sonde_error *error)
{
    SCOPED_BUFFER list = {0};
    for (size_t i = 0; i < nearest->count; i++) {
        buffer_format(&list, "%s%s", i ? ", " : "", nearest->names[i]);
        free(nearest->names[i]);
    }
    nearest->count = 0;
    return list.size ? error_hint(error, "Did you mean: %s?", buffer_string(&list)) : error;
}
