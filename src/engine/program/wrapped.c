#include "engine/program/wrapped.h"

#include "base/text.h"
#include "resolve/resolve.h"
#include "stream/names.h"

#include <sys/stat.h>

#define SEPARATORS " \t\r\n;&|()<>'\"`="

enum {
    LARGEST_SCRIPT = 64 << 10,
    DEEPEST_SCRIPT = 2,
};

struct search {
    const struct probe *probe;
    struct map seen; /* inodes */
};

static void ignore_point(void *data, const struct resolved_point *point)
{
    (void)data;
    (void)point;
}

static bool program_has(const struct probe *probe, struct object *object)
{
    struct pool pool = {0};
    struct resolve_request request = {.probe = probe,
                                      .object = object,
                                      .pool = &pool,
                                      .may_hook_calls = true,
                                      .visit = ignore_point};
    bool found = false;
    struct sonde_error *error = resolve_probe(&request, &found);
    found |= error != NULL;
    sonde_error_free(error);
    pool_free(&pool);
    return found;
}

static bool search_text(struct search *search, const char *text, const char *script, int depth);

static bool search_file(struct search *search, const char *path, int depth)
{
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        map_get(&search->seen, status.st_ino))
        return false;
    map_put(&search->seen, status.st_ino, true);
    struct object *object = NULL;
    sonde_error_free(object_open(path, &object));
    if (object) {
        bool found = program_has(search->probe, object);
        object_close(object);
        return found;
    }
    SCOPED_BUFFER text = {0};
    return depth < DEEPEST_SCRIPT && status.st_size <= LARGEST_SCRIPT &&
           ((status.st_mode & S_IXUSR) || glob_matches("*.sh", path)) &&
           buffer_read_file(&text, path) &&
           search_text(search, buffer_string(&text), path, depth + 1);
}

static bool search_word(struct search *search, const char *word, const char *script, int depth)
{
    SCOPED_FREE char *in_path = NULL;
    sonde_error_free(command_find_program(word, &in_path));
    /* As in "$(dirname "$0")/app" or "$HERE/bin/app". */
    const char *tail = strchr(word, '/');
    SCOPED_FREE char *beside_script =
        script && tail
            ? text_format("%.*s.%s", (int)(path_file_name(script) - script), script, tail)
            : NULL;
    return search_file(search, in_path, depth) || search_file(search, word, depth) ||
           search_file(search, beside_script, depth);
}

static bool search_text(struct search *search, const char *text, const char *script, int depth)
{
    for (size_t size; (size = strcspn(text += strspn(text, SEPARATORS), SEPARATORS));
         text += size) {
        SCOPED_FREE char *word = text_copy_part(text, size);
        if (search_word(search, word, script, depth))
            return true;
    }
    return false;
}

bool wrapped_program_has(const struct run_setup *setup, const struct probe *probe)
{
    struct search search = {.probe = probe};
    bool found = false;
    for (char *const *word = setup->options.command; *word && !found; word++)
        found = search_word(&search, *word, NULL, 0) || search_text(&search, *word, NULL, 0);
    map_free(&search.seen);
    return found;
}
