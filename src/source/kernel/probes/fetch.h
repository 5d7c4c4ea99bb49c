/*
 * The kernel's back end of the IR. The kernel can fetch a register, and memory at a constant offset
 * from something that it has fetched. So it is asked for just those leaves, and whatever is
 * computed from them, the condition included, is computed here when the record arrives.
 */
#ifndef SOURCE_KERNEL_PROBES_FETCH_H
#define SOURCE_KERNEL_PROBES_FETCH_H

#include "source/kernel/probes/host.h"

struct fetch_item {
    const struct ir *node; /* a register or a load; for a string, its address */
    bool is_string;
    /*
     * A number that the kernel cannot read is left as garbage, but a string says so. This is one
     * more than the index of a string that lies behind the same pointer, or 0.
     */
    uint32_t guard;
    const char *text; /* in the kernel's syntax, with the type */
};

/* What one probe of the kernel fetches: an argument for each item, in this order. */
struct fetch_list {
    struct fetch_item *items;
    size_t count;
    size_t capacity;
};

/*
 * The kernel measures a hit's strings, makes room for their sum, and fills it in order. One that is
 * too long to measure takes the room of those after it, and nothing says so. So this argument,
 * which can always be read, follows any list with strings: it is empty only if the room ran out.
 */
#define LAST_STRING "last=$comm"

struct fetch_place {
    const struct host *host;
    struct file_address address;
    struct pool *pool;
    struct fetch_list *list;
    /* At a return, the function's entry, where entry values are fetched; else NULL. */
    const struct fetch_place *entry;
};

/*
 * Adds all that a program needs, and gives it back with each array written out as a list. The error
 * names a field that the kernel cannot fetch.
 */
struct sonde_error *fetch_add_program(const struct fetch_place *site,
                                      const struct fetch_program *program,
                                      const struct fetch_program **out);

/* The index of an item, or -1. */
int fetch_find(const struct fetch_list *list, const struct ir *node, bool is_string);

/* Each appends the kernel's syntax: for a value, and for the memory at an address. */
struct sonde_error *fetch_value_text(const struct fetch_place *site, const struct ir *node,
                                     struct buffer *out);
struct sonde_error *fetch_memory_text(const struct fetch_place *site, const struct ir *address,
                                      struct buffer *out);

#endif
