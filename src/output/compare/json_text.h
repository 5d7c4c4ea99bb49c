/*
 * Reads JSON objects from text that comes in parts: JSON Lines, indented objects, or lists of them.
 * json-c has a type json_bool, so no file can include both this and base/json.h.
 */
#ifndef OUTPUT_COMPARE_JSON_TEXT_H
#define OUTPUT_COMPARE_JSON_TEXT_H

#include "base/error.h"

#include <json-c/json_object.h>
#include <stdbool.h>
#include <stdio.h>

/* The object is borrowed for the call. */
typedef struct sonde_error *json_visitor(void *data, struct json_object *object);

/* Set the first three members. The rest start as zero. */
struct json_text {
    const char *name; /* for messages */
    json_visitor *visit;
    void *data;

    struct json_tokener *tokener;
    size_t newlines;   /* so far */
    size_t value_line; /* where the value in hand began; 0 between values */
    struct sonde_error *error;
};

/* A file whose writes are read as the text. Close it before json_text_finish. */
FILE *json_text_open_sink(struct json_text *text);

/* Reads the text from a file, to its end or to the first fault. */
void json_text_read_file(struct json_text *text, FILE *file);

/* Frees the reader, and returns the first fault: the visitor's, or one of the text. */
struct sonde_error *json_text_finish(struct json_text *text);

/* The member of an object, or NULL. `object` may be any value. */
struct json_object *saved_member(struct json_object *object, const char *key);
/* NULL unless the member is a string. */
const char *saved_text(struct json_object *object, const char *key);
/* False unless the value is a finite number. */
bool saved_number(struct json_object *value, long double *out);
/* 0 unless the value is a list. */
size_t saved_length(struct json_object *list);

#endif
