/*
 * What each system call's arguments are called, as in its manual page, and how each is shown.
 *
 * A prototype is the call's name, its arguments, and perhaps `=RESULT` or `!EFFECT`. An argument is
 * NAME or NAME:FORM, with a form of forms.h; without one it is an int, a descriptor if its name
 * ends in "fd", and a text if that ends in "path" or is "pathname". NAME@INDEX is a second look at
 * an earlier argument. A pointer's form starts with `<` if it is read before the call and with `>`
 * if after, and then with `[` for an array whose length is the next argument.
 *
 * A RESULT is `hex`, `oct`, or a new descriptor: `open`, `dup`, `socket`, `accept`, or after `:`
 * what it refers to. An EFFECT is another change to descriptors, as in enum call_effect.
 */
#ifndef SOURCE_SYSTEM_CALLS_PROTOTYPES_H
#define SOURCE_SYSTEM_CALLS_PROTOTYPES_H

#include <stdint.h>

/* The words after the name, or NULL for a call that is not known. */
const char *prototype_of(const char *name);

/* For a call that is newer than the library of names may be; else NULL. */
const char *recent_call_name(uint32_t number);

#endif
