/*
 * The cookbook's patient. It serves 200 requests, or with an argument goes on for ever. Requests
 * for /report are slow, and those for /missing leak.
 */
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "check.h"

struct request {
    int id;
    const char *path;
    size_t length;
};

TRACED char *copy_path(const struct request *request)
{
    char *copy = malloc(request->length + 1);
    memcpy(copy, request->path, request->length + 1);
    return copy;
}

TRACED void load_from_disk(void)
{
    usleep(8000);
    for (volatile int parsed = 0; parsed < 3000000; parsed++)
        ;
}

TRACED int lookup(const char *path)
{
    if (!strcmp(path, "/report"))
        load_from_disk();
    return strcmp(path, "/missing") ? 200 : 404;
}

TRACED int handle_request(struct request *request)
{
    char *path = copy_path(request);
    int status = lookup(path);
    if (status != 200)
        return status;
    free(path);
    return status;
}

int main(int argc, char **argv)
{
    (void)argv;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    for (int id = 1; argc > 1 || id <= 200; id++) {
        const char *path = id % 50 == 0 ? "/report" : id % 20 == 7 ? "/missing" : "/";
        handle_request(&(struct request){id, path, strlen(path)});
        if (argc > 1)
            usleep(100);
    }
    return 0;
}
