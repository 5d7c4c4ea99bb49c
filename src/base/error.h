/* Making errors. Each function returns a new one that the caller owns. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <sonde/error.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct sonde_error *error_new(const char *format, ...) PRINTF_LIKE(1)
    __attribute__((returns_nonnull));

/* Appends ": " and the text of errno. */
struct sonde_error *error_from_errno(const char *format, ...) PRINTF_LIKE(1)
    __attribute__((returns_nonnull));

/* Puts text and ": " before the message. Passes NULL through. */
struct sonde_error *error_prefix(struct sonde_error *error, const char *format, ...) PRINTF_LIKE(2);

/* Adds a line, usually the way out. Passes NULL through. */
struct sonde_error *error_hint(struct sonde_error *error, const char *format, ...) PRINTF_LIKE(2);

struct sonde_error *error_with_kind(struct sonde_error *error, enum sonde_error_kind kind);

/* Keeps the first of two errors, either of which may be NULL, and frees the other. */
struct sonde_error *error_first(struct sonde_error *first, struct sonde_error *second);

#define TRY(expression)                                \
    do {                                               \
        struct sonde_error *try_error_ = (expression); \
        if (try_error_)                                \
            return try_error_;                         \
    } while (0)

#endif
