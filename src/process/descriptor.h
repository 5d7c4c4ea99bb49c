/* What a file descriptor of another process is, as far as a call on it can be cut short. */
#ifndef PROCESS_DESCRIPTOR_H
#define PROCESS_DESCRIPTOR_H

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

/* Whether an io_uring has a timeout among its completions, which ends a wait for more of them. */
bool descriptor_has_timed_out(pid_t tid, int fd);

#endif
