#include "analysis/slow/contrast.h"

#include "base/sort.h"
#include "base/units.h"

#include <math.h>

#define CALLS_FOR_EACH_SLOW_ONE 100
#define FEW_CALLS 5

/* Of the extra time, for a part to be listed: by itself, or with all that it calls. */
#define NOTABLE_SELF 0.01
#define NOTABLE_TOTAL 0.25
/* Of the larger of two counts or sizes; and between a value's shares of the two paces. */
#define NOTABLE_CHANGE 0.25
/* A finding is left out if chance alone would give one like it more often than this. */
#define CHANCE 0.02
#define NEGLIGIBLE_CHANCE 1e-12
#define NOTABLE_DEVIATIONS 4
#define NOTABLE_UNEXPLAINED 0.2
#define SLIGHTLY_SLOWER 1.5
#define SKEWED_MEAN 3

struct ranked_band {
    uint64_t key;
    const struct band *band;
};

/*
 * Calls of one band are too alike to be told apart, so a band is never split. Returns a duration
 * that half of all calls do not exceed.
 */
static uint64_t split_bands(const struct history *history, struct band sides[PACES])
{
    SCOPED_VECTOR(struct ranked_band) order = {0};
    VECTOR_EACH (band, &history->bands)
        VECTOR_PUSH(&order, (struct ranked_band){UINT32_MAX - band->rank, band});
    if (order.count)
        sort_by_key(order.items, order.count, sizeof *order.items);
    uint64_t all = history->calls.calls, wanted = MAX(all / CALLS_FOR_EACH_SLOW_ONE, 1);
    uint64_t median = 0;
    bool is_slow = true;
    VECTOR_EACH (entry, &order) {
        uint64_t taken = sides[SLOW].calls.calls;
        if (history->above_ns)
            is_slow = entry->band->calls.min_ns > history->above_ns;
        else
            is_slow &= taken < wanted && 2 * (taken + entry->band->calls.calls) <= all;
        if (2 * (taken + sides[USUAL].calls.calls) <= all)
            median = entry->band->calls.max_ns;
        band_merge(&sides[is_slow ? SLOW : USUAL], entry->band);
    }
    return median;
}

static double extra_self(const struct part_difference *difference)
{
    return difference->means[SLOW].self_ns - difference->means[USUAL].self_ns;
}

static bool has_changed(double usual, double slow)
{
    return fabs(slow - usual) > NOTABLE_CHANGE * MAX(usual, slow);
}

static bool is_notable(const struct contrast *contrast, const struct part_difference *difference)
{
    const struct part_means *usual = &difference->means[USUAL], *slow = &difference->means[SLOW];
    double extra_total = fabs(slow->total - usual->total);
    if (part_divides_time(difference->part->kind))
        return fabs(extra_self(difference)) >= NOTABLE_SELF * contrast->extra_ns ||
               extra_total >= NOTABLE_TOTAL * contrast->extra_ns;
    if (difference->part->weighs_time)
        return extra_total >= NOTABLE_SELF * contrast->extra_ns;
    /* What is rare in usual calls may well be missing from a few slow ones. */
    if (usual->count * (double)contrast->calls[SLOW].calls < FEW_CALLS && !slow->calls)
        return false;
    return has_changed(usual->count, slow->count) || has_changed(usual->total, slow->total);
}

static enum part_kind group_of(const struct part_difference *difference)
{
    return part_divides_time(difference->part->kind) ? PART_CALL : difference->part->kind;
}

static int largest_part_first(const void *first, const void *second)
{
    const struct part_difference *a = first, *b = second;
    int order = COMPARE(group_of(a), group_of(b));
    order = order ? order : COMPARE(fabs(extra_self(b)), fabs(extra_self(a)));
    order = order ? order
                  : COMPARE(fabs(b->means[SLOW].total - b->means[USUAL].total),
                            fabs(a->means[SLOW].total - a->means[USUAL].total));
    order = order ? order
                  : COMPARE(fabs(b->means[SLOW].count - b->means[USUAL].count),
                            fabs(a->means[SLOW].count - a->means[USUAL].count));
    return order ? order : strcmp(a->part->name, b->part->name);
}

static void add_part(struct contrast *contrast, const struct examiner *examiner,
                     const struct band sides[PACES], uint32_t id)
{
    struct part_difference difference = {.part = &examiner->parts.all.items[id]};
    for (enum pace pace = USUAL; pace < PACES; pace++) {
        const struct call_sums *calls = &sides[pace].calls;
        struct part_sums sums = sums_of(&sides[pace].parts, id);
        difference.means[pace] = (struct part_means){sums.calls, mean_for_call(calls, sums.count),
                                                     mean_for_call(calls, sums.self_ns),
                                                     mean_for_call(calls, sums.total)};
    }
    VECTOR_PUSH(&contrast->parts, difference);
}

static void find_parts(struct contrast *contrast, const struct examiner *examiner,
                       const struct band sides[PACES], size_t most, bool lists_all)
{
    VECTOR_EACH (sums, &sides[SLOW].parts.all)
        add_part(contrast, examiner, sides, sums->id);
    VECTOR_EACH (sums, &sides[USUAL].parts.all)
        if (!sums_of(&sides[SLOW].parts, sums->id).calls)
            add_part(contrast, examiner, sides, sums->id);
    VECTOR_SORT(&contrast->parts, largest_part_first);
    size_t kept = 0, listed[PART_EVENT + 1] = {0}, unlisted = 0;
    VECTOR_EACH (difference, &contrast->parts) {
        bool is_wanted = lists_all || is_notable(contrast, difference);
        if (is_wanted && listed[group_of(difference)]++ < most) {
            contrast->parts.items[kept++] = *difference;
        } else if (part_divides_time(difference->part->kind)) {
            contrast->rest_ns += extra_self(difference);
            contrast->rest_count++;
        } else {
            unlisted += is_wanted;
        }
    }
    contrast->parts.count = kept;
    if (unlisted)
        notes_add(&contrast->notes, (struct note){.kind = NOTE_MERGED},
                  "%s smaller difference%s in samples, allocations and events not listed.",
                  units_count(unlisted).text, plural(unlisted));
}

static double log_of_choices(double all, double chosen)
{
    int sign;
    return lgamma_r(all + 1, &sign) - lgamma_r(chosen + 1, &sign) -
           lgamma_r(all - chosen + 1, &sign);
}

/* Fisher's exact test: how likely so many slow calls would have a value if it had no bearing. */
static double chance_of(const struct contrast *contrast, const struct value_difference *difference)
{
    double slow = (double)contrast->calls[SLOW].calls,
           all = slow + (double)contrast->calls[USUAL].calls;
    double with = (double)(difference->calls[SLOW] + difference->calls[USUAL]), chance = 0;
    double term = 1;
    for (uint64_t hits = difference->calls[SLOW];
         (double)hits <= MIN(with, slow) && term > NEGLIGIBLE_CHANCE; hits++) {
        term = exp(log_of_choices(with, (double)hits) +
                   log_of_choices(all - with, slow - (double)hits) - log_of_choices(all, slow));
        chance += term;
    }
    return chance;
}

static int largest_lead_first(const void *first, const void *second)
{
    const struct value_difference *a = first, *b = second;
    return a->lead != b->lead ? COMPARE(b->lead, a->lead) : COMPARE(a->value, b->value);
}

/* A value stands out by its share of the slow calls, or by making nearly all of its calls slow. */
static void find_values(struct contrast *contrast, const struct band sides[PACES], size_t most)
{
    const struct history *history = contrast->history;
    VECTOR_EACH (sums, &sides[SLOW].values.all) {
        const struct argument_value *value = &history->values.items[sums->id];
        const struct argument *argument = &history->arguments.items[value->argument];
        struct value_difference difference = {
            argument->name, value,
            .calls = {
                [USUAL] = sums_of(&sides[USUAL].values, sums->id).calls, [SLOW] = sums->calls}};
        double usual = mean_for_call(&contrast->calls[USUAL], difference.calls[USUAL]);
        double slow = mean_for_call(&contrast->calls[SLOW], difference.calls[SLOW]);
        difference.lead = slow - usual;
        bool is_large =
            difference.lead >= NOTABLE_CHANGE || (slow >= 2 * NOTABLE_SELF && slow >= 10 * usual);
        if (is_large && chance_of(contrast, &difference) * (double)argument->values < CHANCE)
            VECTOR_PUSH(&contrast->values, difference);
    }
    VECTOR_SORT(&contrast->values, largest_lead_first);
    if (contrast->values.count > most)
        notes_add(&contrast->notes, (struct note){.kind = NOTE_MERGED},
                  "%s rarer values of arguments not listed.",
                  units_count(contrast->values.count - most).text);
    contrast->values.count = MIN(contrast->values.count, most);
}

static int most_deviations_first(const void *first, const void *second)
{
    const struct number_difference *a = first, *b = second;
    return COMPARE(b->deviations, a->deviations);
}

static bool has_notable_value(const struct contrast *contrast, const char *name, uint64_t calls)
{
    VECTOR_EACH (value, &contrast->values)
        if (value->name == name && value->calls[SLOW] == calls)
            return true;
    return false;
}

static void find_numbers(struct contrast *contrast, const struct band sides[PACES])
{
    for (size_t i = 0; i < MIN(sides[USUAL].numbers.count, sides[SLOW].numbers.count); i++) {
        const struct number_sums *usual = &sides[USUAL].numbers.items[i],
                                 *slow = &sides[SLOW].numbers.items[i];
        const char *name = contrast->history->arguments.items[i].name;
        if (!usual->calls || slow->calls < 2 || has_notable_value(contrast, name, slow->calls))
            continue;
        long double all = (long double)(usual->calls + slow->calls),
                    mean = (usual->sum + slow->sum) / all;
        long double variance = (usual->squares + slow->squares) / all - mean * mean;
        /* The slow calls are drawn from all without putting any back. */
        long double error = sqrtl(variance / slow->calls * usual->calls / (all - 1));
        bool varies = MIN(usual->min, slow->min) < MAX(usual->max, slow->max) && error > 0;
        double deviations = varies ? (double)(fabsl(slow->sum / slow->calls - mean) / error) : 0;
        if (deviations >= NOTABLE_DEVIATIONS)
            VECTOR_PUSH(&contrast->numbers,
                        (struct number_difference){name, {*usual, *slow}, deviations});
    }
    VECTOR_SORT(&contrast->numbers, most_deviations_first);
}

static void note_unexplained(struct contrast *contrast, const struct catalog *catalog)
{
    if (contrast->unexplained_ns < NOTABLE_UNEXPLAINED * contrast->extra_ns)
        return;
    bool has_samples = catalog_has_role(catalog, ROLE_COUNTER);
    bool has_switches = catalog_has_role(catalog, ROLE_SWITCH);
    notes_add(
        &contrast->notes, (struct note){.kind = NOTE_PARTIAL},
        "No call or wait that was recorded explains %.0f%% of the extra time. To see into it, "
        "record with more %%call probes%s%s.",
        100 * contrast->unexplained_ns / contrast->extra_ns, has_switches ? "" : ", with --off-cpu",
        has_samples ? "" : ", with -e cpu-clock");
}

static void note_probe_cost(struct contrast *contrast, const struct examiner *examiner,
                            const struct band sides[PACES])
{
    double more_calls = 0;
    for (enum pace pace = USUAL; pace < PACES; pace++)
        VECTOR_EACH (sums, &sides[pace].parts.all)
            if (examiner->parts.all.items[sums->id].kind == PART_CALL)
                more_calls +=
                    (pace == SLOW ? 1 : -1) * mean_for_call(&sides[pace].calls, sums->count);
    double cost =
        more_calls * (double)catalog_number_property(examiner->catalog, PROPERTY_CALL_COST) / 1000;
    if (cost >= NOTABLE_UNEXPLAINED * contrast->extra_ns)
        notes_add(&contrast->notes, (struct note){.kind = NOTE_ESTIMATED},
                  "About %s of the extra time is the probes' own cost, in the additional calls.",
                  units_time((uint64_t)MIN(cost, contrast->extra_ns)).text);
    uint64_t waited = catalog_number_property(examiner->catalog, PROPERTY_WAITED);
    if ((double)waited >=
        NOTABLE_UNEXPLAINED * contrast->extra_ns * (double)contrast->calls[SLOW].calls)
        notes_add(&contrast->notes, (struct note){NOTE_PARTIAL, .is_serious = true},
                  "Threads waited %s in all for sonde, which may be what made these calls slow.",
                  units_time(waited).text);
}

static void note_weaknesses(struct contrast *contrast, uint64_t median)
{
    const struct note partial = {.kind = NOTE_PARTIAL};
    const struct call_sums *usual = &contrast->calls[USUAL], *slow = &contrast->calls[SLOW];
    if (MIN(usual->calls, slow->calls) < FEW_CALLS)
        notes_add(&contrast->notes, partial, "With only %s %s call%s, any of this may be chance.",
                  units_count(MIN(usual->calls, slow->calls)).text,
                  slow->calls <= usual->calls ? "slow" : "usual",
                  plural(MIN(usual->calls, slow->calls)));
    if (mean_for_call(slow, slow->total_ns) <
        SLIGHTLY_SLOWER * mean_for_call(usual, usual->total_ns))
        notes_add(&contrast->notes, partial, "The slow calls are not much slower than the rest.");
    else if (slow->calls > 1 && slow->max_ns > 2 * (slow->total_ns - slow->max_ns))
        notes_add(&contrast->notes, partial, "One call, of %s, outweighs all the other slow ones.",
                  units_time(slow->max_ns).text);
    if (mean_for_call(usual, usual->total_ns) > SKEWED_MEAN * (double)median &&
        SKEWED_MEAN * usual->max_ns > slow->min_ns)
        notes_add(&contrast->notes, partial,
                  "Half of all calls take at most %s, so the usual ones have slow ones among them; "
                  "--above TIME moves the line.",
                  units_time(median).text);
    if (slow->crowded)
        notes_add(&contrast->notes, partial,
                  "%s of the slow spans shared their thread with other open ones, so what it did "
                  "may have been for those. Only a thread's latest %d spans are followed.",
                  units_count(slow->crowded).text, MOST_FOLLOWED_SPANS);
    VECTOR_EACH (argument, &contrast->history->arguments)
        if (argument->has_more_values && !argument->is_number)
            notes_add(&contrast->notes, partial, "Only the first %s values of %s were compared.",
                      units_count(argument->values).text, argument->name);
}

struct contrast contrast_of(const struct examiner *examiner, const struct history *history,
                            size_t most, bool lists_all)
{
    struct band sides[PACES] = {0};
    uint64_t median = split_bands(history, sides);
    struct contrast contrast = {history, .calls = {sides[USUAL].calls, sides[SLOW].calls}};
    const struct call_sums *usual = &contrast.calls[USUAL], *slow = &contrast.calls[SLOW];
    if (usual->calls && slow->calls) {
        contrast.extra_ns =
            mean_for_call(slow, slow->total_ns) - mean_for_call(usual, usual->total_ns);
        contrast.unexplained_ns =
            mean_for_call(slow, slow->own_ns) - mean_for_call(usual, usual->own_ns);
        find_parts(&contrast, examiner, sides, most, lists_all);
        find_values(&contrast, sides, most);
        find_numbers(&contrast, sides);
        note_unexplained(&contrast, examiner->catalog);
        note_probe_cost(&contrast, examiner, sides);
        note_weaknesses(&contrast, median);
    }
    if (history->cut_calls)
        notes_add(&contrast.notes, (struct note){.kind = NOTE_CUT},
                  "Left out: %s call%s that began earlier or did not finish, the longest after %s.",
                  units_count(history->cut_calls).text, plural(history->cut_calls),
                  units_time(history->longest_cut_ns).text);
    band_free(&sides[USUAL]);
    band_free(&sides[SLOW]);
    return contrast;
}

void contrast_free(struct contrast *contrast)
{
    VECTOR_FREE(&contrast->parts);
    VECTOR_FREE(&contrast->values);
    VECTOR_FREE(&contrast->numbers);
    notes_free(&contrast->notes);
}
