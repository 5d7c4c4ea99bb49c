#include "base/error.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

struct sonde_error {
    enum sonde_error_kind kind;
    char *message;
};

#define FORMAT_ARGUMENTS(format)                        \
    ({                                                  \
        va_list arguments_;                             \
        va_start(arguments_, format);                   \
        char *text_ = text_vformat(format, arguments_); \
        va_end(arguments_);                             \
        text_;                                          \
    })

static struct sonde_error *error_owning(char *message)
{
    struct sonde_error *error = NEW(struct sonde_error);
    error->message = message;
    return error;
}

static struct sonde_error *replace_message(struct sonde_error *error, char *message)
{
    free(error->message);
    error->message = message;
    return error;
}

struct sonde_error *error_new(const char *format, ...)
{
    return error_owning(FORMAT_ARGUMENTS(format));
}

struct sonde_error *error_from_errno(const char *format, ...)
{
    int code = errno;
    char space[128];
    SCOPED_FREE char *text = FORMAT_ARGUMENTS(format);
    struct sonde_error *error =
        error_owning(text_format("%s: %s", text, strerror_r(code, space, sizeof space)));
    if (code == EPIPE)
        error->kind = SONDE_ERROR_OUTPUT_CLOSED;
    return error;
}

struct sonde_error *error_prefix(struct sonde_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    SCOPED_FREE char *text = FORMAT_ARGUMENTS(format);
    return replace_message(error, text_format("%s: %s", text, error->message));
}

struct sonde_error *error_hint(struct sonde_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    SCOPED_FREE char *text = FORMAT_ARGUMENTS(format);
    return replace_message(error, text_format("%s\n%s", error->message, text));
}

struct sonde_error *error_with_kind(struct sonde_error *error, enum sonde_error_kind kind)
{
    error->kind = kind;
    return error;
}

struct sonde_error *error_first(struct sonde_error *first, struct sonde_error *second)
{
    if (!first)
        return second;
    sonde_error_free(second);
    return first;
}

const char *sonde_error_message(const struct sonde_error *error)
{
    return error->message;
}

enum sonde_error_kind sonde_error_kind(const struct sonde_error *error)
{
    return error->kind;
}

void sonde_error_free(struct sonde_error *error)
{
    if (error)
        free(error->message);
    free(error);
}

struct sonde_error *sonde_error_new(const char *message)
{
    return error_new("%s", message);
}
