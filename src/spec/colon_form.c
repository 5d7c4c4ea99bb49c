#include "spec/colon_form.h"

#include "base/memory.h"
#include "base/text.h"

enum {
    MOST_PARTS = 4
};

static bool is_any(const char *word, const char *name, const char *abbreviation)
{
    return strcmp(word, name) == 0 || strcmp(word, abbreviation) == 0;
}

static char *spell(char *const *parts, size_t count)
{
    const char *kind = parts[0], *last = parts[count - 1], *before = parts[count - 2];
    if (is_any(kind, "usdt", "U") && count == MOST_PARTS)
        return text_format("-P '%s%ssdt_%s:%s'", parts[1], *parts[1] ? "!" : "", before, last);
    if (is_any(kind, "usdt", "U") && count == 3 && strchr(before, '/'))
        return text_format("-P '%s!sdt_*:%s'", before, last);
    if (is_any(kind, "usdt", "U"))
        return text_format("-P 'sdt_%s:%s'", count == 3 ? before : "*", last);
    if (is_any(kind, "tracepoint", "t") && count == 3)
        return text_format("-e '%s:%s'", before, last);
    bool in_kernel = is_any(kind, "kprobe", "k") || is_any(kind, "kretprobe", "kr");
    bool returns = is_any(kind, "uretprobe", "ur") || is_any(kind, "kretprobe", "kr");
    const char *object = count > 2 ? parts[1] : in_kernel ? "kernel" : "";
    if (in_kernel || returns || is_any(kind, "uprobe", "u"))
        return text_format("-P '%s%s%s%s'", object, *object ? "!" : "", last,
                           returns ? "%return" : "");
    return count == 2 && strncmp(kind, "sdt_", strlen("sdt_")) == 0
               ? text_format("-P '%s:%s'", kind, last)
               : NULL;
}

struct sonde_error *hint_colon_form(struct sonde_error *error, const char *text)
{
    SCOPED_FREE char *place = text_copy_part(text, strcspn(text, " \t{"));
    char *parts[MOST_PARTS], *rest = place;
    size_t count = 0;
    while (rest && count < MOST_PARTS)
        parts[count++] = strsep(&rest, ":");
    if (!error || rest || count < 2 || !*parts[count - 1])
        return error;
    SCOPED_FREE char *ours = spell(parts, count);
    if (ours)
        return error_hint(error, "In sonde that is: %s", ours);
    bool may_be_marker = count == 2 && !strchr(parts[0], '.') && parts[1][0] > '9';
    return may_be_marker && strstr(sonde_error_message(error), "line number")
               ? error_hint(error, "For a marker, write: sdt_%s:%s", parts[0], parts[1])
               : error;
}
