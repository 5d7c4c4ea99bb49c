/* The scripts that come with sonde. They are the files of tools/, built into the library. */
#ifndef OUTPUT_SCRIPT_LIBRARY_H
#define OUTPUT_SCRIPT_LIBRARY_H

#include "base/error.h"

struct library_script {
    const char *name; /* without .bt */
    const char *summary;
    const char *text;
};

/* By name, and ended by one without a name. */
extern const struct library_script script_library[];

/* The text of the one with this name, which may end in .bt; or NULL. */
const char *script_library_find(const char *name);

/* Adds the nearest of their names to the error of a file that is not there. */
struct sonde_error *script_library_hint(struct sonde_error *error, const char *name);

#endif
