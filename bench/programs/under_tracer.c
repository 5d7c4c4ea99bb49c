/*
 * under_tracer TRACER...: starts a tracer of the whole system, makes system calls under it,
 * and stops it. The tracer must print a line once its probes are attached, and a map at its end.
 * Prints, as JSON, what that cost.
 */
#define _GNU_SOURCE
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

/* Rounds are short, so that some of them go by without the host's pausing the guest. */
#define ROUNDS 1000
#define CALLS 20

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static double ns_a_call(void)
{
    double best = 1e18;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = now_ns();
        for (int i = 0; i < CALLS; i++)
            CHECK(access("/", F_OK) == 0);
        const double each = (now_ns() - start) / CALLS;
        best = each < best ? each : best;
    }
    return best;
}

/* What the kernel says that the process's maps and programs take. */
static long bytes_in_kernel(pid_t pid)
{
    char text[256];
    glob_t files;
    long total = 0, bytes;
    snprintf(text, sizeof text, "/proc/%d/fdinfo/*", pid);
    CHECK(glob(text, 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "r");
        while (file && fgets(text, sizeof text, file))
            total += sscanf(text, "memlock: %ld", &bytes) == 1 ? bytes : 0;
        if (file)
            fclose(file);
    }
    return total;
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    int ends[2], status, maps = 0;
    char line[256];
    struct rusage usage;
    const double plain = ns_a_call();
    CHECK(pipe(ends) == 0);
    const double start = now_ns();
    const pid_t tracer = fork();
    if (!tracer) {
        dup2(ends[1], STDOUT_FILENO);
        CHECK(execvp(argv[1], argv + 1) == 0);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    CHECK(fgets(line, sizeof line, output));
    const double ready = now_ns(), traced = ns_a_call();
    const long in_kernel = bytes_in_kernel(tracer);
    kill(tracer, SIGTERM);
    while (fgets(line, sizeof line, output))
        maps += line[0] == '@';
    CHECK(wait4(tracer, &status, 0, &usage) == tracer && status == 0 && maps);
    printf("{\"start_ns\": %f, \"plain_ns\": %f, \"traced_ns\": %f, "
           "\"resident\": %ld, \"in_kernel\": %ld}\n",
           ready - start, plain, traced, usage.ru_maxrss * 1024, in_kernel);
    return 0;
}
