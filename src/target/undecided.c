#include "target/undecided.h"

#include "base/sort.h"
#include "base/units.h"
#include "stream/names.h"

#include <inttypes.h>

enum {
    MOST_NAMED = 5
};

struct tally {
    uint64_t hits;
    uint64_t point;
};

void undecided_add(struct undecided *undecided, uint32_t point)
{
    undecided_add_many(undecided, point, 1);
}

void undecided_add_many(struct undecided *undecided, uint32_t point, uint64_t hits)
{
    map_put(&undecided->hits, point, map_get(&undecided->hits, point) + hits);
}

static void add_to_total(struct catalog *catalog, uint64_t hits)
{
    SCOPED_FREE char *text =
        text_format("%" PRIu64, hits + catalog_number_property(catalog, PROPERTY_UNDECIDED));
    catalog_set_property(catalog, PROPERTY_UNDECIDED, text);
}

void undecided_report(struct undecided *undecided, struct catalog *catalog)
{
    SCOPED_VECTOR(struct tally) tallies = {0};
    uint64_t total = 0;
    MAP_EACH (entry, &undecided->hits) {
        VECTOR_PUSH(&tallies, (struct tally){entry->value, entry->key});
        total += entry->value;
    }
    undecided_free(undecided);
    if (!total)
        return;
    add_to_total(catalog, total);

    sort_by_key(tallies.items, tallies.count, sizeof *tallies.items);
    SCOPED_BUFFER list = {0};
    SCOPED_BUFFER name = {0};
    for (size_t i = 0; i < MIN(tallies.count, MOST_NAMED); i++) {
        const struct tally *tally = VECTOR_LAST(&tallies) - i;
        buffer_format(&list, "%s%s of %s", i ? ", " : "", units_count(tally->hits).text,
                      point_event_name(catalog, (uint32_t)tally->point, &name));
    }
    if (tallies.count > MOST_NAMED)
        buffer_format(&list, ", and some of %zu more", tallies.count - MOST_NAMED);
    catalog_warn(catalog,
                 "hits were left out because their condition needed a value that was unavailable, "
                 "as behind a bad pointer: %s",
                 buffer_string(&list));
}

void undecided_free(struct undecided *undecided)
{
    map_free(&undecided->hits);
    *undecided = (struct undecided){0};
}
