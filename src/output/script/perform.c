#include "output/script/perform.h"

#include "base/text.h"
#include "fetch/decode.h"
#include "script/format.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#define WRITE_SIZE (64 << 10)

void performer_flush(struct performer *performer)
{
    struct buffer *text = &performer->lines.out;
    if (!performer->write_errno && text->size &&
        (fwrite(text->data, 1, text->size, performer->file) < text->size ||
         fflush(performer->file)))
        performer->write_errno = errno ? errno : EIO;
    text->size = 0;
}

/* With the signals that a shell expects, whatever the thread that starts it has. */
static int start_shell(const char *command, int output, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawn(pid, "/bin/sh", &files, &attributes,
                              (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

static bool run_command(const char *command, struct buffer *output)
{
    int ends[2];
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    SCOPED_FD int from = ends[0];
    int failure = start_shell(command, ends[1], &pid);
    close(ends[1]);
    if ((errno = failure))
        return false;
    buffer_read_fd(output, from);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return true;
}

static bool read_start_of(const struct machine *machine, const char *path, struct buffer *out)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t most = machine->script->most_cat_bytes;
    out->size = fread(buffer_reserve(out, most), 1, most, file);
    bool has_failed = ferror(file);
    if (out->size == most && fgetc(file) != EOF)
        catalog_warn_of_omission(machine->catalog,
                                 "cat printed only the first %zu bytes of %s; the setting "
                                 "max_cat_bytes allows more",
                                 most, path);
    (void)fclose(file);
    return !has_failed;
}

static void perform_formatted(struct performer *performer, const struct script_action *action,
                              const struct shown *values)
{
    struct script_lines *lines = &performer->lines;
    if (action->kind == ACTION_PRINTF && !lines->is_json)
        return format_apply(&lines->out, action->format, values, lines->is_for_terminal);
    SCOPED_BUFFER text = {0};
    SCOPED_BUFFER result = {0};
    format_apply(&text, action->format, values, false);
    const char *words = buffer_string(&text);
    if (action->kind == ACTION_PRINTF)
        return lines_message(lines, "printf", words, text.size);
    bool is_cat = action->kind == ACTION_CAT;
    performer_flush(performer);
    if (!(is_cat ? read_start_of(performer->machine, words, &result) : run_command(words, &result)))
        catalog_warn_of_omission(performer->machine->catalog, "%s cannot %s %s: %s",
                                 is_cat ? "cat" : "system", is_cat ? "read" : "run", words,
                                 strerror(errno));
    lines_message(lines, is_cat ? "cat" : "syscall", buffer_string(&result), result.size);
}

static void perform_join(struct performer *performer, const struct script_action *action,
                         struct word_cursor words)
{
    SCOPED_BUFFER text = {0};
    for (const char *between = ""; words.at < words.end; between = action->format) {
        struct shown each = decode_value(&performer->decoder, script_type_of(KIND_STRING), &words);
        buffer_text(&text, between);
        shown_append_text(&text, &each, performer->lines.is_for_terminal);
    }
    buffer_text(&text, performer->lines.is_json ? "" : "\n");
    lines_message(&performer->lines, "join", buffer_string(&text), text.size);
}

static void perform_print_fetched(struct performer *performer, const struct shape *shape,
                                  struct word_cursor words)
{
    SCOPED_BUFFER value = {0};
    struct fetch_program program = {.fields = &shape, .field_count = 1};
    struct cursor bytes = cursor_over(words.at, (size_t)(words.end - words.at) * sizeof *words.at);
    fetch_decode(&(struct fetch_record){&program, .bytes = bytes}, &value);
    lines_field(&performer->lines, cursor_over(value.data, value.size));
}

static void perform(struct performer *performer, struct deed *deed)
{
    const struct script_action *action = script_action(performer->machine->script, deed->action);
    struct word_cursor words = {deed->words, deed->words + deed->argument_words};
    if (action->kind == ACTION_PRINT_MAP)
        return perform_print_map(performer, action->map, deed);
    if (action->kind == ACTION_PRINT_FETCHED)
        return perform_print_fetched(performer, action->shape, words);
    if (action->kind == ACTION_JOIN)
        return perform_join(performer, action, words);
    /* strftime's formats are actions too, without arguments. Only damaged memory names one here. */
    if (!action->arguments || action->arguments->kind != KIND_TUPLE)
        return;
    const struct shown *values =
        decode_value(&performer->decoder, action->arguments, &words).members;
    if (action->kind == ACTION_PRINT) {
        lines_value(&performer->lines, values);
    } else if (action->kind == ACTION_TIME) {
        SCOPED_BUFFER text = {0};
        decode_append_time(&performer->decoder, &text, action->format, values->number);
        lines_message(&performer->lines, "time", buffer_string(&text), text.size);
    } else {
        perform_formatted(performer, action, values);
    }
}

void perform_deeds(struct performer *performer, uint64_t watermark)
{
    enum {
        DEEDS_A_POOL = 256
    };
    word_vector *queue = &performer->machine->deeds;
    for (unsigned done = 1; performer->next_deed < queue->count; done++) {
        struct deed *deed = (struct deed *)(queue->items + performer->next_deed);
        if (deed->time > watermark)
            break;
        perform(performer, deed);
        performer->next_deed +=
            sizeof *deed / sizeof(uint64_t) + deed->argument_words + deed->entry_words;
        if (deed->entry_words || done % DEEDS_A_POOL == 0)
            pool_free(&performer->decoder.pool);
        if (performer->lines.out.size >= WRITE_SIZE)
            performer_flush(performer);
    }
    pool_free(&performer->decoder.pool);
    if (!performer->next_deed)
        return;
    queue->count -= performer->next_deed;
    memmove(queue->items, queue->items + performer->next_deed, queue->count * sizeof(uint64_t));
    performer->next_deed = 0;
}
