#include "spec/probe.h"

#include "base/source_text.h"
#include "base/text.h"
#include "spec/colon_form.h"
#include "spec/labels.h"
#include "spec/parser.h"

struct sonde_error *probe_error(const struct probe *probe, struct span span, const char *format,
                                ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);
    for (char *at = message; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';

    SCOPED_BUFFER shown = {0};
    text_append_underlined(&shown, probe->text, strlen(probe->text), span.start,
                           (size_t)span.start + span.length);
    struct sonde_error *error = error_new("%s%s", message, buffer_string(&shown));
    return probe->origin ? error_prefix(error, "%s", probe->origin) : error;
}

bool probe_is_for_kernel(const struct probe *probe)
{
    return probe->object.text && strcmp(probe->object.text, "kernel") == 0;
}

bool probe_is_plain(const struct probe *probe)
{
    const struct place *place = &probe->place;
    if (place->kind == PLACE_MARKER)
        return !place->provider.is_glob;
    return place->function.text ? !place->function.is_glob : !place->source.is_glob;
}

/* Within double quotes, any character is meant. */
static struct sonde_error *check_characters(const struct probe *probe, size_t length)
{
    bool is_quoted = false;
    for (size_t at = 0, size; at < length; at += size) {
        uint32_t code = 0;
        size = utf8_decode(probe->text + at, length - at, &code);
        const char *stray = size && !is_quoted ? name_of_stray(code) : NULL;
        if (stray)
            return probe_error(probe, (struct span){(uint32_t)at, (uint32_t)size}, "this is %s",
                               stray);
        is_quoted ^= code == '"';
        size = MAX(size, 1) + (code == '\\');
    }
    return NULL;
}

struct sonde_error *probe_read(struct probe *probe, struct pool *pool, const char *definition)
{
    while (is_space(*definition))
        definition++;
    size_t length = strlen(definition);
    while (length && is_space(definition[length - 1]))
        length--;

    probe->text = pool_text(pool, definition, length);
    if (length > PROBE_MAX_LENGTH)
        return probe_error(probe, (struct span){PROBE_MAX_LENGTH, 1},
                           "a definition may be at most %d bytes long", PROBE_MAX_LENGTH);
    TRY(check_characters(probe, length));
    return hint_colon_form(parse_probe(probe, pool), probe->text);
}

struct sonde_error *probe_list_add(struct probe_list *list, const char *definition,
                                   const char *origin)
{
    struct probe *probe = POOL_NEW(&list->pool, struct probe);
    probe->origin = origin ? pool_text(&list->pool, origin, strlen(origin)) : NULL;
    TRY(probe_read(probe, &list->pool, definition));
    label_overlapping_probes(list, probe);
    VECTOR_PUSH(&list->probes, probe);
    return NULL;
}

/* A # starts a comment where a word could start; Rust has {closure#0}. */
static size_t length_before_comment(const char *line, size_t length)
{
    char quote = 0;
    for (size_t i = 0; i < length; i++) {
        if (quote && line[i] == '\\')
            i++;
        else if (quote && line[i] == quote)
            quote = 0;
        else if (!quote && (line[i] == '"' || line[i] == '\''))
            quote = line[i];
        else if (!quote && line[i] == '#' && (i == 0 || is_space(line[i - 1])))
            return i;
    }
    return length;
}

static struct sonde_error *add_line(struct probe_list *list, const char *line, size_t length,
                                    const char *file_name, size_t number)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    /* On any line, since files get concatenated. */
    if (length >= 3 && memcmp(line, byte_order_mark, 3) == 0) {
        line += 3;
        length -= 3;
    }
    length = length_before_comment(line, length);
    while (length && is_space(line[length - 1]))
        length--;
    if (!length)
        return NULL;
    SCOPED_FREE char *definition = text_copy_part(line, length);
    SCOPED_FREE char *origin = text_format("%s:%zu", file_name, number);
    return probe_list_add(list, definition, origin);
}

struct sonde_error *probe_list_add_lines(struct probe_list *list, const char *text, size_t size,
                                         const char *file_name)
{
    if (memchr(text, 0, size))
        return error_hint(error_new("%s is not a text file in UTF-8", file_name),
                          "A probe file has one definition a line. If it is in UTF-16, convert it "
                          "with: iconv -f UTF-16 -t UTF-8");
    size_t number = 1;
    for (size_t start = 0; start < size; number++) {
        size_t end = start;
        while (end < size && text[end] != '\n' && text[end] != '\r')
            end++;
        TRY(add_line(list, text + start, end - start, file_name, number));
        bool is_crlf = end + 1 < size && text[end] == '\r' && text[end + 1] == '\n';
        start = end + 1 + is_crlf;
    }
    return NULL;
}

struct sonde_error *probe_list_add_file(struct probe_list *list, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "stdin" : path;
    SCOPED_BUFFER text = {0};
    /* Not through /dev/stdin, which cannot be opened for a socket or another user's pipe. */
    if (!(is_stdin ? buffer_read_fd(&text, STDIN_FILENO) : buffer_read_file(&text, path)))
        return error_from_errno("cannot read probes from %s", name);
    return probe_list_add_lines(list, buffer_string(&text), text.size, name);
}

struct sonde_error *probe_list_add_all(struct probe_list *list, const char *const *definitions,
                                       const char *const *files)
{
    for (; definitions && *definitions; definitions++)
        TRY(strcmp(*definitions, "-") == 0 ? probe_list_add_file(list, "-")
                                           : probe_list_add(list, *definitions, NULL));
    for (; files && *files; files++)
        TRY(probe_list_add_file(list, *files));
    return NULL;
}

void probe_list_free(struct probe_list *list)
{
    VECTOR_FREE(&list->probes);
    VECTOR_FREE(&list->wide);
    map_free(&list->by_place);
    pool_free(&list->pool);
}
