/* One for each folder here. */
#ifndef LANGUAGES_KNOWN_H
#define LANGUAGES_KNOWN_H

#include "languages/language.h"

extern const struct language go_language, jvm_language, v8_language;

#endif
