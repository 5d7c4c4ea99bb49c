/* The file descriptors of another process: their names, and how a call on one can be cut short. */
#ifndef PROCESS_DESCRIPTOR_H
#define PROCESS_DESCRIPTOR_H

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum descriptor_kind {
    DESCRIPTOR_OTHER,   /* a file, or anything that is non-blocking or has gone */
    DESCRIPTOR_UNKNOWN, /* the process is undumpable */
    DESCRIPTOR_PIPE,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_ENDLESS, /* such as /dev/zero and /dev/urandom */
    DESCRIPTOR_SOCKET,
};

struct descriptor {
    enum descriptor_kind kind;
    bool is_stream;
    bool is_tcp;
    /* Of a socket, if its options could be read, which a container may forbid. */
    bool has_options;
    uint64_t least_bytes; /* that a read waits for; also of a terminal */
    bool has_byte_timer;  /* a terminal ends that wait after a pause between two bytes */
    uint64_t receive_timeout_ns, send_timeout_ns;
};

struct descriptor descriptor_of(pid_t pid, pid_t tid, int fd);

/* A path, or a socket's kind and addresses; NULL if it has been closed. The caller frees it. */
char *descriptor_name(pid_t pid, pid_t tid, int fd);

struct named_descriptor {
    int fd;
    char *name;
};

typedef VECTOR(struct named_descriptor) named_descriptors;

/*
 * What each descriptor of a process refers to: a path, or a socket's kind and addresses. The
 * working directory comes first, as AT_FDCWD. The caller frees the list and its names.
 */
named_descriptors descriptors_list(pid_t pid, pid_t tid);

/* Whether an io_uring has a timeout among its completions, which ends a wait for more of them. */
bool descriptor_has_timed_out(pid_t tid, int fd);

#endif
