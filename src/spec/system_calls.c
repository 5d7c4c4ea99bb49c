#include "spec/system_calls.h"

#include "base/memory.h"
#include "spec/pattern.h"
#include "stream/system_calls.h"

#define SEPARATORS "/, "

bool names_system_calls(const char *event)
{
    const size_t length = strlen(SYSTEM_CALLS_EVENT);
    return strncmp(event, SYSTEM_CALLS_EVENT, length) == 0 && strchr("/", event[length]);
}

static char *next_word(const char *event, const char **rest, bool *takes_away)
{
    const char *word = *rest ? *rest : event + strlen(SYSTEM_CALLS_EVENT);
    word += strspn(word, SEPARATORS);
    if (!*word)
        return NULL;
    *takes_away = *word == '!';
    word += *takes_away;
    *rest = word + strcspn(word, SEPARATORS);
    return text_copy_part(word, (size_t)(*rest - word));
}

char *system_calls_next_glob(const char *event, const char **rest)
{
    return next_word(event, rest, &(bool){0});
}

bool system_calls_chosen(const char *event, const char *call)
{
    if (!names_system_calls(event))
        return false;
    bool is_chosen = true, is_first = true, takes_away;
    const char *rest = NULL;
    for (char *glob; (glob = next_word(event, &rest, &takes_away)); is_first = false) {
        if (glob_matches(glob, call))
            is_chosen = !takes_away;
        else if (is_first)
            is_chosen = takes_away;
        free(glob);
    }
    return is_chosen;
}
