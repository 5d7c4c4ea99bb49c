#ifndef LANGUAGES_V8_NAMES_H
#define LANGUAGES_V8_NAMES_H

#include "languages/machine.h"

/* As language_read_jit_name. */
bool v8_read_name(struct catalog *catalog, const char *name, struct jit_function *out);

#endif
