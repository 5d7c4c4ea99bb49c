#include "source/tallies/filter.h"

#include "base/text.h"
#include "source/tallies/parts.h"

#include <ctype.h>
#include <inttypes.h>

#define SPACES " \t\n"

/* FIELD OPERATOR VALUE. All else in a filter means the same in a script. */
struct comparison {
    char *name, *operation, *value;
    bool is_quoted;
};

static void comparison_free(struct comparison *comparison)
{
    free(comparison->name);
    free(comparison->operation);
    free(comparison->value);
}

static char *take_part(const char **text, size_t length)
{
    char *part = text_copy_part(*text, length);
    *text += length;
    *text += strspn(*text, SPACES);
    return part;
}

static size_t word_length(const char *text)
{
    size_t length = *text == '-';
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static struct comparison take_comparison(const char **text)
{
    struct comparison comparison = {.name = take_part(text, word_length(*text))};
    comparison.operation = take_part(text, strspn(*text, "=!<>&~"));
    const char *end = **text == '"' || **text == '\'' ? strchr(*text + 1, **text) : NULL;
    comparison.is_quoted = end != NULL;
    comparison.value = end ? text_copy_part(*text + 1, (size_t)(end - *text - 1))
                           : take_part(text, word_length(*text));
    *text = end ? end + 1 : *text;
    return comparison;
}

static bool is_named(const struct comparison *comparison, const char *name)
{
    return strcmp(comparison->name, name) == 0;
}

/* The kernel casts the constant to the type that the field has in the format. */
static bool compare_number(const struct comparison *comparison,
                           const struct tracepoint_field *field, struct buffer *out)
{
    const bool is_cpu = is_named(comparison, "cpu") || is_named(comparison, "CPU") ||
                        is_named(comparison, "common_cpu");
    if (field ? !tracepoint_field_is_word(field)
              : !is_named(comparison, "common_pid") && (!is_cpu || *comparison->operation == '&'))
        return false;
    char *end;
    const uint64_t number = strtoull(comparison->value, &end, 0);
    const char *sign = !field || field->is_declared_signed ? "" : "u";
    const unsigned bits = field ? field->size * 8 : 32;
    buffer_format(out, "((%sint%u)%s%s %s (%sint%u)0x%" PRIx64 ")", sign, bits,
                  field ? "args." : "",
                  field    ? field->name
                  : is_cpu ? "cpu"
                           : "tid",
                  comparison->operation, sign, bits, number);
    return *comparison->value && !*end;
}

/* Of the patterns, only a whole text and PREFIX* are known here. */
static bool compare_text(const struct comparison *comparison, const struct tracepoint_field *field,
                         struct buffer *out)
{
    const char *text = comparison->value;
    const bool is_pattern = *comparison->operation == '~';
    size_t length = strlen(text);
    const bool is_prefix = is_pattern && length > 1 && text[length - 1] == '*';
    length -= is_prefix;
    if (!expression_can_quote(text, length, is_pattern ? "*?[!" : "") ||
        length >= TALLY_LONGEST_TEXT || (is_pattern && isdigit((unsigned char)*text)))
        return false;
    if (field
            ? field->shape != FIELD_TEXT || (field->place == PLACE_INLINE && length >= field->size)
            : !is_named(comparison, "comm") && !is_named(comparison, "COMM"))
        return false;
    const size_t compared = length + !is_prefix;
    SCOPED_FREE char *subject =
        field ? text_format("str(args.%s, %zu)", field->name, compared) : text_copy("comm");
    buffer_format(out, "(strncmp(%s, \"%.*s\", %zu) %s 0)", subject, (int)length, text, compared,
                  is_pattern ? "==" : comparison->operation);
    return true;
}

struct sonde_error *filter_as_script(const char *filter, const struct tracepoint_format *format,
                                     struct buffer *out)
{
    while (*filter) {
        if (strchr("()!&|" SPACES, *filter)) {
            buffer_byte(out, (uint8_t)*filter++);
            continue;
        }
        SCOPED(comparison_free) struct comparison comparison = take_comparison(&filter);
        if (!(comparison.is_quoted ? compare_text : compare_number)(
                &comparison, tracepoint_field_named(format, comparison.name), out))
            return error_new("only the kernel's own filter can test %s in this way",
                             comparison.name);
    }
    return NULL;
}
