/* Scripts in bpftrace's language. docs/scripts.md teaches it. */
#ifndef SONDE_SCRIPT_H
#define SONDE_SCRIPT_H

#include <sonde/run.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_script;

/* Where a clause runs. */
enum sonde_script_side {
    SONDE_SCRIPT_IN_SONDE,
    SONDE_SCRIPT_IN_PROGRAM,
    SONDE_SCRIPT_IN_KERNEL, /* as eBPF */
};

/* Zero is the default of every member. Lists end with NULL. All must outlive the script. */
struct sonde_script_options {
    size_t size;      /* set to sizeof(struct sonde_script_options) */
    const char *text; /* the script itself; or else: */
    const char *path; /* its file, "-" for the standard input, or one of sonde's own by its name */
    const char *const *parameters; /* $1 and so on */
    const char *const *include_folders;
    const char *const *includes; /* headers, as if the script began with #include of them */

    bool unsafe;         /* allows override, set_errno, delay, signal and system */
    bool over_recording; /* it is going to be given a recording */
    bool system_wide;    /* it is going to be started with -a or its like, or with no target */
    bool json;
    bool quiet;        /* no line that says how many probes there are */
    bool holds_output; /* until enough has gathered, rather than writing it at once */
    bool ends_command; /* if the run ends first, its command is sent SIGTERM */

    /* Optional. Called when the stream has a new warning that should not wait for the end. */
    void (*has_warned)(void *data, const struct sonde_stream *stream);
    /* Optional. Told of each place that a clause is attached to, from any thread. */
    void (*has_attached)(void *data, const char *probe, enum sonde_script_side side);
    void *data;
};

/* Reads and checks it, as far as that can be done without the program that it is for. */
SONDE_API struct sonde_error *sonde_script_open(const struct sonde_script_options *options,
                                                struct sonde_script **out);

/*
 * As sonde_run_start, with the script's probes and events. Probes in a program need a target,
 * unless it was opened as `system_wide`. What it prints goes to `file`. A script can be started
 * only once.
 */
SONDE_API struct sonde_error *sonde_script_start(struct sonde_script *script,
                                                 const struct sonde_run_options *options,
                                                 FILE *file, struct sonde_stream **out);

/*
 * Runs it until its stream ends or it calls exit(), and prints the maps that are left. The stream
 * is that of sonde_script_start, or a recording. What went wrong in clauses is in its warnings.
 */
SONDE_API struct sonde_error *sonde_script_run(struct sonde_script *script,
                                               struct sonde_stream *stream, FILE *file);

/* What it has given to exit(), or -1 if it has not called that. */
SONDE_API int sonde_script_exit_status(const struct sonde_script *script);

/* After its stream has been closed. Accepts NULL. */
SONDE_API void sonde_script_close(struct sonde_script *script);

/*
 * Prints the probes that a pattern such as "uprobe:libc:mall*" matches, with their arguments if
 * `details` is set. Without a pattern, prints the scripts that come with sonde.
 */
SONDE_API struct sonde_error *sonde_script_list(const char *pattern, bool details, FILE *file);

#ifdef __cplusplus
}
#endif

#endif
