/*
 * Loads plugins the way programs with hot reloading do. The arguments are steps:
 *   copy=FILE   writes FILE over hot.so, in place, and loads that
 *   memfd=FILE  loads FILE from a file in memory, which it then closes
 *   run=N       calls the plugin N times
 *   close, unlink, truncate (hot.so), and wait (prints "ready" and reads a line)
 */
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOT "./hot.so"

static void *load_copy(const char *source, int to, const char *path)
{
    static char bytes[1 << 16];
    int from = open(source, O_RDONLY);
    CHECK(from >= 0 && to >= 0);
    for (ssize_t size; (size = read(from, bytes, sizeof bytes)) > 0;)
        CHECK(write(to, bytes, size) == size);
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    close(from);
    close(to);
    return plugin;
}

int main(int count, char **steps)
{
    void *plugin = NULL;
    for (int i = 1; i < count; i++) {
        char *value = steps[i];
        const char *step = strsep(&value, "=");
        if (!strcmp(step, "copy")) {
            plugin = load_copy(value, open(HOT, O_CREAT | O_TRUNC | O_WRONLY, 0755), HOT);
        } else if (!strcmp(step, "memfd")) {
            char path[32];
            int fd = memfd_create("hot.so", 0);
            snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
            plugin = load_copy(value, fd, path);
        } else if (!strcmp(step, "run")) {
            int (*run)(void) = (int (*)(void))dlsym(plugin, "plugin_run");
            for (int calls = atoi(value); calls; calls--)
                CHECK(run());
        } else if (!strcmp(step, "close")) {
            CHECK(!dlclose(plugin));
        } else if (!strcmp(step, "unlink")) {
            CHECK(!unlink(HOT));
        } else if (!strcmp(step, "truncate")) {
            CHECK(!truncate(HOT, 0));
        } else {
            puts("ready");
            fflush(stdout);
            getchar();
        }
    }
}
