#include "source/kernel/system/settings.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/stat.h>

#define MOST_CPUS 32768

char *setting_text(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    SCOPED_FREE char *path = text_vformat(path_format, arguments);
    va_end(arguments);

    SCOPED_BUFFER text = {0};
    if (!buffer_read_file(&text, path))
        return NULL;
    while (text.size && isspace(text.data[text.size - 1]))
        text.size--;
    return text_copy(buffer_string(&text));
}

long setting_number(const char *path, long otherwise)
{
    SCOPED_FREE char *text = setting_text("%s", path);
    return text && *text ? strtol(text, NULL, 10) : otherwise;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

struct folder folder_list(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    SCOPED_FREE char *path = text_vformat(path_format, arguments);
    va_end(arguments);

    DIR *directory = opendir(path);
    if (!directory)
        return (struct folder){0};
    VECTOR(char *) names = {0};
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] != '.')
            VECTOR_PUSH(&names, text_copy(entry->d_name));
    }
    closedir(directory);
    VECTOR_SORT(&names, compare_names);
    return (struct folder){names.items, names.count};
}

void folder_free(struct folder *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        free(folder->names[i]);
    free(folder->names);
    *folder = (struct folder){0};
}

bool cpu_list_has(const struct cpu_list *list, int cpu)
{
    VECTOR_EACH (item, list) {
        if (*item == cpu)
            return true;
    }
    return false;
}

static bool read_cpu(const char **text, int *out)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    unsigned long cpu = strtoul(*text, &end, 10);
    *text = end;
    *out = (int)cpu;
    return cpu < MOST_CPUS;
}

bool cpu_list_parse(const char *text, struct cpu_list *out)
{
    for (;; text++) {
        int first;
        if (!read_cpu(&text, &first))
            return false;
        int last = first;
        if (*text == '-') {
            text++;
            if (!read_cpu(&text, &last) || last < first)
                return false;
        }
        for (int cpu = first; cpu <= last; cpu++) {
            if (!cpu_list_has(out, cpu))
                VECTOR_PUSH(out, cpu);
        }
        if (*text != ',')
            return !*text;
    }
}

struct sonde_error *cpu_list_online(struct cpu_list *out)
{
    SCOPED_FREE char *text = setting_text("/sys/devices/system/cpu/online");
    if (text)
        return cpu_list_parse(text, out) ? NULL : error_new("cannot tell which CPUs are online");
    for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
        VECTOR_PUSH(out, cpu);
    return NULL;
}

const char *way_to(const char *advice_for_root)
{
    return geteuid() == 0 ? advice_for_root : "Run as root";
}

bool is_in_first_pid_namespace(void)
{
    const ino_t first = 0xeffffffc; /* the kernel's PROC_PID_INIT_INO */
    struct stat status;
    return stat(OWN_PID_NAMESPACE, &status) != 0 || status.st_ino == first;
}
