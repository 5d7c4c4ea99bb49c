/* The small text files through which the kernel describes itself. */
#ifndef SOURCE_KERNEL_SYSTEM_SETTINGS_H
#define SOURCE_KERNEL_SYSTEM_SETTINGS_H

#include "base/buffer.h"
#include "base/error.h"

/* A file's text without white space at its end, which the caller frees; or NULL, with errno. */
char *setting_text(const char *path_format, ...) PRINTF_LIKE(1);
long setting_number(const char *path, long otherwise);

/* The start of a hint. In a container one can be root and still lack what it takes. */
const char *way_to(const char *advice_for_root);

/* In order, without those that start with a dot. */
struct folder {
    char **names;
    size_t count;
};

/* Empty if it cannot be read. */
struct folder folder_list(const char *path_format, ...) PRINTF_LIKE(1);
void folder_free(struct folder *folder);

#define SCOPED_FOLDER SCOPED(folder_free) struct folder

struct cpu_list {
    int *items;
    size_t count;
    size_t capacity;
};

/* Reads a list such as 0-3,8 into an empty one; false if it is malformed. */
bool cpu_list_parse(const char *text, struct cpu_list *out);
bool cpu_list_has(const struct cpu_list *list, int cpu);
struct sonde_error *cpu_list_online(struct cpu_list *out);

/* Whether this process has the ids that the kernel itself goes by, as it does outside containers.
 */
bool is_in_first_pid_namespace(void);
#define OWN_PID_NAMESPACE "/proc/self/ns/pid"

#endif
