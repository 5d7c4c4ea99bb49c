/*
 * The stubs of a kept plan, made once and then fitted to each process that loads the object. Only a
 * few words in them depend on where the object and the arena lie, and the template lists those.
 */
#ifndef PATCH_TEMPLATE_H
#define PATCH_TEMPLATE_H

#include "patch/patching.h"

struct stub_template {
    struct patching planned; /* with its round closed */
    struct patching written; /* the same once its stubs have been made, for one arena */
    uint64_t arena_size;
    struct buffer code; /* what that arena holds */
    /* Places of 32-bit words in the code. */
    offset_list distances;   /* to the object */
    offset_list low_halves;  /* of addresses in the object */
    offset_list high_halves; /* of the same addresses, in the same order */
};

/*
 * From a patching that has no stubs yet. NULL if its stubs depend on their place in some other way
 * than those above.
 */
struct stub_template *template_new(const struct patching *planned);
/* Accepts NULL. */
void template_free(struct stub_template *kept);

/*
 * Starts a patching with the template's plan, which it borrows until patching_make_own. The
 * template must outlive every use of the patching but patching_free.
 */
void template_lend(const struct stub_template *kept, struct patching *to, uint64_t bias);

/* Does what patching_write_stubs does, for such a patching. */
bool template_write_stubs(struct patching *patching, const struct memory *memory);

#endif
