/*
 * The frames of interpreters and JITs. Such a frame lies in an object that stands for its language,
 * such as "[python]". Its symbol is the function's qualified name, and it has a file and a line.
 *
 * A catalog shows stacks in one view (enum sonde_frames), which is applied as each is added. So no
 * source and no consumer needs to know of views.
 */
#ifndef STREAM_LANGUAGES_H
#define STREAM_LANGUAGES_H

#include "base/vector.h"
#include "stream/catalog.h"
#include "stream/event.h"

#define LANGUAGE_PYTHON "python"
#define LANGUAGE_JAVA "java"
#define LANGUAGE_JAVASCRIPT "javascript"

/* The language that an object with this path stands for, or NULL. Accepts NULL. */
const char *language_of_path(const char *path);

/* The object for the frames of one of the languages above. */
uint32_t catalog_language_object(struct catalog *catalog, const char *language);

/* The frame at a line of a function. `file` may be NULL, and `line` 0. */
uint32_t catalog_language_frame(struct catalog *catalog, const char *language, const char *function,
                                const char *file, uint32_t line);

/* NULL for native code. */
static inline const char *frame_language(const struct catalog *catalog, uint32_t frame)
{
    return catalog_object(catalog, catalog_frame(catalog, frame)->object)->language;
}

/* The innermost frame of a language in a stack, or 0. */
uint32_t stack_language_frame(const struct catalog *catalog, uint32_t stack);

/* Puts the events of a run or a recording in its catalog's view. All zero is a new one. */
struct language_view {
    struct map points; /* of sampled functions of languages, by a hash of each */
    uint32_t points_seen;
    VECTOR(struct event) events;
};

enum view_use {
    VIEW_OF_RECORDING,
    VIEW_OF_RUN,
    VIEW_FOR_RECORDER, /* changes no event, but adds the points that a reader's view will need */
};

/*
 * A sample in an interpreter's own code becomes one of the function that it was running, unless
 * the view is native. The batch's events are then borrowed from the view.
 */
void language_view_apply(struct language_view *view, struct catalog *catalog, enum view_use use,
                         struct batch *batch);
void language_view_free(struct language_view *view);

#endif
