/* What the actions of `sonde probe` share. */
#ifndef EXPLORE_EXPLORER_H
#define EXPLORE_EXPLORER_H

#include "base/json.h"
#include "output/printer.h"
#include "source/kernel/probes/host.h"

#include <sonde/probe.h>

struct explorer {
    struct sonde_probe_options options;
    struct printer printer;
    struct hosts hosts;
    struct probe_list probes; /* that the words and the files give */
    struct pool pool;

    const struct host *host; /* whose points are being visited */
    void *data;              /* the action's own, during the visits */
};

typedef void point_visitor(void *explorer, const struct resolved_point *point);
typedef void point_inspector(void *explorer, const struct resolved_point *point,
                             const struct fetch_site *sites, size_t site_count);

/* Writes what is left and frees it all. Gives `error`, or else that of the output. */
struct sonde_error *explorer_finish(struct explorer *explorer, struct sonde_error *error);

bool explorer_is_for_kernel(const struct explorer *explorer, const struct probe *probe);

/* In the object that the probe or the options name. One of the two functions is NULL. */
struct sonde_error *explorer_resolve(struct explorer *explorer, const struct probe *probe,
                                     point_visitor *visit, point_inspector *inspect);

/* Parses the words and the files as definitions, of which there must be some. */
struct sonde_error *explorer_read_definitions(struct explorer *explorer, const char *wanted);

/* Appends the probe without its name, and with an OBJECT that means the same from anywhere. */
void explorer_write_probe(const struct explorer *explorer, const struct probe *probe,
                          struct buffer *out);

/* On a line of its own, such that it can be read back. */
void explorer_print_definition(struct explorer *explorer, const char *definition);

/* As in parse+0x2d. */
void explorer_name_site(const struct explorer *explorer, struct file_address address,
                        struct buffer *out);
/* The keys that say where a point is. */
void explorer_json_place(struct explorer *explorer, const struct resolved_point *point);

struct sonde_error *explore_functions(struct explorer *explorer);
struct sonde_error *explore_lines(struct explorer *explorer);
struct sonde_error *explore_variables(struct explorer *explorer);
struct sonde_error *explore_definitions(struct explorer *explorer);
struct sonde_error *named_probes_add(struct explorer *explorer);
struct sonde_error *named_probes_list(struct explorer *explorer);
struct sonde_error *named_probes_delete(struct explorer *explorer);

/* Adds those of the explorer's probes that are for the kernel, and takes them out of its list. */
struct sonde_error *kernel_probes_add(struct explorer *explorer);
void kernel_probes_list(struct explorer *explorer);
struct sonde_error *kernel_probes_delete(struct explorer *explorer, const char *glob, bool *found);
/* For -D: its lines in the kernel's own syntax. */
void kernel_probe_show(struct explorer *explorer, const struct probe *probe);

#endif
