#include "base/units.h"

#include "base/clock.h"
#include "base/memory.h"

#include <string.h>

struct short_text units_count(uint64_t count)
{
    size_t digits = 1;
    for (uint64_t rest = count; rest >= 10; rest /= 10)
        digits++;
    struct short_text out = {0};
    char *to = out.text + digits + (digits - 1) / 3;
    for (size_t done = 0; done < digits; done++, count /= 10) {
        if (done && done % 3 == 0)
            *--to = ',';
        *--to = (char)('0' + count % 10);
    }
    return out;
}

/*
 * Three digits, in the first unit that needs no more. `units` ends with NULL. A trace or a table
 * can have millions of these, and printf would take most of its time.
 */
static struct short_text scaled(double number, double step, const char *const *units)
{
    static const double factors[] = {1, 10, 100};
    size_t unit = 0;
    for (; number >= 999.5 && units[unit + 1]; unit++)
        number /= step;
    number = number > 0 ? MIN(number, 1e15) : 0;
    size_t decimals = (size_t)(number < 99.95) + (number < 9.995);
    if (!unit && number == (double)(uint64_t)number)
        decimals = 0;

    char reversed[24];
    size_t length = 0;
    for (uint64_t rest = (uint64_t)(number * factors[decimals] + 0.5); rest || length <= decimals;
         rest /= 10)
        reversed[length++] = (char)('0' + rest % 10);
    struct short_text out;
    char *to = out.text;
    while (length) {
        if (length == decimals)
            *to++ = '.';
        *to++ = reversed[--length];
    }
    memcpy(to, units[unit], strlen(units[unit]) + 1);
    return out;
}

struct short_text units_time(uint64_t ns)
{
    return scaled((double)ns, 1000, (const char *[]){" ns", " us", " ms", " s", NULL});
}

struct short_text units_bytes(uint64_t bytes)
{
    return scaled((double)bytes, 1024,
                  (const char *[]){" B", " KiB", " MiB", " GiB", " TiB", NULL});
}

struct short_text units_rounded(double number)
{
    return scaled(number, 1000, (const char *[]){"", "k", "M", "G", "T", NULL});
}

struct short_text units_share(uint64_t part, uint64_t all)
{
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%.1f%%", all ? 100 * (double)part / (double)all : 0);
    return out;
}

struct short_text units_mark(struct short_text number, bool approximate)
{
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%s%.38s", approximate ? "~" : "", number.text);
    return out;
}

bool unit_is_time(const char *unit)
{
    return unit && strcmp(unit, "ns") == 0;
}

struct unit {
    const char *suffix;
    uint64_t factor;
};

static bool parse_with_unit(const char *text, uint64_t bare_factor, const struct unit *units,
                            uint64_t *out)
{
    char *suffix = NULL;
    long double number = strtold(text, &suffix);
    uint64_t factor = *suffix ? 0 : bare_factor;
    for (; units->suffix; units++)
        if (strcasecmp(suffix, units->suffix) == 0)
            factor = units->factor;
    long double scaled = number * (long double)factor + 0.5L;
    if (suffix == text || !factor || !(number >= 0 && scaled < (long double)INT64_MAX))
        return false;
    *out = (uint64_t)scaled;
    return true;
}

bool units_parse_bytes(const char *text, uint64_t *out)
{
    static const struct unit units[] = {
        {"B", 1},
        {"K", 1 << 10},
        {"KB", 1 << 10},
        {"KiB", 1 << 10},
        {"M", 1 << 20},
        {"MB", 1 << 20},
        {"MiB", 1 << 20},
        {"G", 1 << 30},
        {"GB", 1 << 30},
        {"GiB", 1 << 30},
        {0},
    };
    return parse_with_unit(text, 1, units, out);
}

bool units_parse_time(const char *text, uint64_t bare_ns, uint64_t *out)
{
    static const struct unit units[] = {
        {"ns", 1},
        {"us", NS_PER_US},
        {"µs", NS_PER_US},
        {"ms", NS_PER_MS},
        {"s", NS_PER_SECOND},
        {"m", 60 * NS_PER_SECOND},
        {"min", 60 * NS_PER_SECOND},
        {"h", 3600 * NS_PER_SECOND},
        {0},
    };
    return parse_with_unit(text, bare_ns, units, out);
}
