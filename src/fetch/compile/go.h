/* Go's values, for the files of this folder. */
#ifndef FETCH_COMPILE_GO_H
#define FETCH_COMPILE_GO_H

#include "fetch/compile/view.h"

/* A register that no DWARF describes. Its location goes on with the next register of the call. */
extern const struct type go_word;
/* A string whose type no DWARF describes. */
extern const struct type go_string;

/* Whether go_view is for a type that is no struct with DWARF of Go's. */
bool go_claims(const struct type *type);
/* Whether an interface or a slice is not nil. NULL for any other value. */
const struct ir *go_presence(struct compiler *compiler, struct operand operand);
/* A member that is shown though the type has none of that name: of an interface, or a map's key. */
bool go_find_member(struct compiler *compiler, struct operand outer, const char *name,
                    struct operand *out);

/* The last two decline what is neither an interface nor a go_word. */
bool go_is_interface(const struct type *type);
struct shape *go_interface_shape(struct compiler *compiler, struct operand operand);
bool go_find_interface_member(struct compiler *compiler, struct operand operand, const char *name,
                              struct operand *out);

/* A map is a pointer. The struct that it points to stands for it too. */
bool go_is_map(const struct type *type);
view_maker go_map_view;

/* The rest needs the scope of a site. `number` counts from 1. */

/* $argN at an entry: the Nth integer register, or the parameter that starts there. */
struct operand go_argument(struct compiler *compiler, uint64_t number);
/* $retN or $retval. */
struct sonde_error *go_compile_result(struct compiler *compiler,
                                      const struct expression *expression, struct operand *out);
bool go_find_named_result(struct compiler *compiler, const char *name, struct operand *out);

#endif
