/* A function that can fail returns NULL, or an error that the caller frees. */
#ifndef SONDE_ERROR_H
#define SONDE_ERROR_H

#define SONDE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_error;

enum sonde_error_kind {
    SONDE_ERROR_OTHER,
    SONDE_ERROR_COMMAND_NOT_FOUND,
    SONDE_ERROR_COMMAND_NOT_EXECUTABLE,
    SONDE_ERROR_OUTPUT_CLOSED, /* the reader of a pipe went away */
    SONDE_ERROR_ABOVE_LIMIT,   /* sonde_compare found that a row grew by more than it may */
};

/* For a source of one's own to fail with. */
SONDE_API struct sonde_error *sonde_error_new(const char *message);

/* The cause and the way out, in one or more lines with no final newline. Owned by the error. */
SONDE_API const char *sonde_error_message(const struct sonde_error *error);
SONDE_API enum sonde_error_kind sonde_error_kind(const struct sonde_error *error);
SONDE_API void sonde_error_free(struct sonde_error *error);

#ifdef __cplusplus
}
#endif

#endif
