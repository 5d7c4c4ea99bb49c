#include "output/script/troubles.h"

#include "base/units.h"
#include "stream/names.h"

enum {
    KIND_MASK = (1 << SPOT_SHIFT) - 1,
    MOST_SKIPS_NAMED = 10,
};

static const struct {
    const char *what, *hint;
} texts[TROUBLE_COUNT] = {
    [TROUBLE_FAULT] = {.what = "this could not be read, and was taken as 0 or empty"},
    [TROUBLE_UNAVAILABLE] =
        {.what = "this had no value there, as when it is optimized out, and was taken "
                 "as 0 or empty"},
    [TROUBLE_DIVISION] = {.what = "this divided by zero"},
    [TROUBLE_CUT] =
        {.what = "this was cut short",
         "To read up to 1,024 bytes, begin the script with: config = { max_strlen = 1024 }"},
    [TROUBLE_FULL_MAP] = {.what = "the map was full, so this was left out of it",
                          "The settings max_map_keys and max_map_bytes allow more."},
    [TROUBLE_LOST_LINE] = {.what = "this was dropped, since the output did not keep up"},
    [TROUBLE_TOO_LONG] = {.what = "this did too much in one hit, so its clause is switched off",
                          "In a probe, one hit may take 100,000 turns of its loops and make 65,536 "
                          "changes to maps. Other clauses may take 50 million turns."},
    [TROUBLE_SWITCHED_OFF] = {.what = "this clause did not run, since it had been switched off"},
    [TROUBLE_NO_ENTRY] = {.what = "this clause did not run, since the call began before it was "
                                  "probed, or before a fork"},
    [TROUBLE_NO_RETURN] = {.what =
                               "this clause did not run, since the call had no return of its own: "
                               "an exception or a longjmp left it, or a tail call began it again",
                           "Such a call is noticed only when another takes its place on the stack, "
                           "so there may be more."},
    [TROUBLE_NO_SUCH_SIGNAL] = {.what = "this sent nothing, since no signal has that number"},
    [TROUBLE_LOST_RETURN] =
        {.what = "this clause did not run, since the call ended in code that cannot be "
                 "probed"},
    [TROUBLE_KERNEL_LOOP] = {.what = "this loop took more turns than the kernel's verifier allows, "
                                     "so the rest of the clause did not run"},
    [TROUBLE_KERNEL_BUSY] = {.what = "this clause did not run, since its CPU was in the middle of "
                                     "other BPF code"},
    [TROUBLE_LATE_ACTION] =
        {.what = "the thread went on before this was done, so the map may have changed "
                 "meanwhile"},
};

static void warn(const struct machine *machine, uint64_t trouble, uint64_t count)
{
    const struct span *span = script_spot(machine->script, trouble >> SPOT_SHIFT);
    uint64_t kind = trouble & KIND_MASK;
    if (!span || kind >= TROUBLE_COUNT)
        return;
    SCOPED_FREE char *how_often = count > 1 ? text_format("%s times, ", units_count(count).text)
                                            : text_copy(count ? "once, " : "");
    struct sonde_error *error =
        script_error(&machine->script->tree, *span, "%s%s", how_often, texts[kind].what);
    if (texts[kind].hint)
        error = error_hint(error, "%s", texts[kind].hint);
    catalog_warn_of_omission(machine->catalog, "%s", sonde_error_message(error));
    sonde_error_free(error);
}

uint64_t troubles_total(const struct machine *machine, enum script_trouble kind)
{
    uint64_t total = 0;
    MAP_EACH (entry, &machine->troubles)
        total += (entry->key & KIND_MASK) == kind ? entry->value : 0;
    return total;
}

void troubles_warn_of_loops(const struct machine *machine)
{
    MAP_EACH (entry, &machine->troubles)
        if ((entry->key & KIND_MASK) == TROUBLE_TOO_LONG)
            warn(machine, entry->key, 0);
}

static int compare_places(const void *a, const void *b)
{
    return COMPARE(((const struct map_entry *)a)->key, ((const struct map_entry *)b)->key);
}

void troubles_warn(const struct machine *machine)
{
    SCOPED_VECTOR(struct map_entry) all = {0};
    MAP_EACH (entry, &machine->troubles)
        if ((entry->key & KIND_MASK) != TROUBLE_TOO_LONG)
            VECTOR_PUSH(&all, *entry);
    VECTOR_SORT(&all, compare_places);
    troubles_warn_of_loops(machine);
    VECTOR_EACH (entry, &all)
        warn(machine, entry->key, entry->value);
}

void troubles_warn_of_skips(struct catalog *catalog, uint32_t *next)
{
    uint32_t first = MAX(*next, 1), end = *next = catalog_skipped_end(catalog);
    SCOPED_BUFFER scratch = {0};
    for (uint32_t i = first; i < MIN(end, first + MOST_SKIPS_NAMED); i++) {
        const struct skip *skip = catalog_skipped(catalog, i);
        catalog_warn(catalog, "%s is not probed: %s",
                     point_event_name(catalog, skip->point, &scratch), skip->reason);
    }
    if (end > first + MOST_SKIPS_NAMED)
        catalog_warn(catalog, "%s more points are not probed",
                     units_count(end - first - MOST_SKIPS_NAMED).text);
}
