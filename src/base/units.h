/* Numbers in the units that people read. Results are values: use units_time(ns).text in place. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <stdbool.h>
#include <stdint.h>

struct short_text {
    char text[40];
};

struct short_text units_count(uint64_t count);              /* 1,234,567 */
struct short_text units_time(uint64_t ns);                  /* 1.23 ms */
struct short_text units_bytes(uint64_t bytes);              /* 12.3 MiB */
struct short_text units_rounded(double number);             /* 1.23M */
struct short_text units_share(uint64_t part, uint64_t all); /* 12.3% */

/* Puts ~ before a number that is approximate. */
struct short_text units_mark(struct short_text number, bool approximate);

/* Reads a size that a person typed, such as 4096 or 64K. */
bool units_parse_bytes(const char *text, uint64_t *out);
/* Reads a time such as 20us or 1.5s, in ns. A number without a unit counts `bare_ns` each. */
bool units_parse_time(const char *text, uint64_t bare_ns, uint64_t *out);

/* Of a counter or a measure; `unit` may be NULL. */
bool unit_is_time(const char *unit);

/* "" for one, else "s". */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
