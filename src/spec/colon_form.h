/* bpftrace and perf write places with colons, as in uprobe:libc:malloc. */
#ifndef SPEC_COLON_FORM_H
#define SPEC_COLON_FORM_H

#include "base/error.h"

/* Adds our spelling to an error about a text that starts with such a place. */
struct sonde_error *hint_colon_form(struct sonde_error *error, const char *text);

#endif
