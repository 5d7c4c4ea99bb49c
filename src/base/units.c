#include "base/units.h"

#include "base/memory.h"

#include <inttypes.h>

struct short_text units_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct short_text out = {0};
    char *to = out.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    return out;
}

/* Three digits, in the first unit that needs no more. `units` ends with NULL. */
static struct short_text scaled(double number, double step, const char *const *units)
{
    size_t unit = 0;
    for (; number >= 999.5 && units[unit + 1]; unit++)
        number /= step;
    int decimals = (number < 99.95) + (number < 9.995);
    if (!unit && number == (double)(uint64_t)number)
        decimals = 0;
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%.*f%s", decimals, number, units[unit]);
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
