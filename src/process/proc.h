/* What /proc says of a thread. */
#ifndef PROCESS_PROC_H
#define PROCESS_PROC_H

#include "base/vector.h"

#include <sys/types.h>

#define PROC_PATH_SIZE 96
#define COMM_SIZE 17

char *proc_path(char space[PROC_PATH_SIZE], pid_t tid, const char *name);
/* Lives until the end of the block. */
#define PROC_PATH(tid, name) proc_path((char[PROC_PATH_SIZE]){0}, tid, name)

/*
 * Opens a file, to read and write, for as long as a process lives. It fails with EMFILE rather than
 * take one of the last descriptors, without which no process could be followed at all.
 */
int proc_open_lasting(pid_t tid, const char *name);

enum seccomp_mode {
    SECCOMP_OFF,
    SECCOMP_STRICT,
    SECCOMP_FILTERED
};

struct proc_status {
    char state;
    pid_t pid;
    pid_t inner_tid; /* as the thread itself knows it, in its own PID namespace */
    pid_t parent;
    pid_t tracer;
    uid_t user;
    uint64_t ignored_signals; /* the lowest bit is for signal 1 */
    uint64_t caught_signals;
    enum seccomp_mode seccomp;
    unsigned seccomp_filters;
    uint64_t switches;  /* how often it has left a CPU */
    uint64_t sleeps;    /* and how often of its own accord */
    uint64_t code_size; /* of its executable mappings, in KiB */
    bool has_locked_memory;
    bool knows_shadow_stacks; /* the kernel does */
    bool has_shadow_stack;
};

/* Each is false if the thread is gone. */
bool proc_read_status(pid_t tid, struct proc_status *out);
bool proc_read_comm(pid_t tid, char out[COMM_SIZE]);

/* Keeps one thread's name file open, since reading it again costs far less. All zero is closed. */
struct comm_file {
    pid_t tid;
    int fd;
};

/* As proc_read_comm. The file moves on to `tid` if it is another thread's. */
bool comm_file_read(struct comm_file *file, pid_t tid, char out[COMM_SIZE]);
void comm_file_close(struct comm_file *file);

/* Whether the signal would do nothing at all to the process. */
bool proc_ignores_signal(const struct proc_status *status, int signal);

/* When the thread last ran, on the scheduler's clock of that CPU, and how often it has slept. */
struct proc_schedule {
    int cpu;
    bool is_asleep;
    uint64_t last_ran_ns;
    uint64_t sleeps;
};

bool proc_read_schedule(pid_t tid, struct proc_schedule *out);

/* The system call that a thread sleeps in, or -1. */
long proc_system_call(pid_t tid);
/* Of a thread that sleeps in the kernel, where ptrace cannot stop it. */
bool proc_read_sleeping_place(pid_t tid, uint64_t *sp, uint64_t *pc);

/* An entry of the auxiliary vector of a process of our own word size, or 0. */
uint64_t proc_auxiliary(pid_t tid, uint64_t type);

/* The bytes that are resident and belong to no file or shared segment. False if unreadable. */
bool proc_private_bytes(pid_t pid, uint64_t *out);

/* The id of its control group in the unified hierarchy, or 0. */
uint64_t proc_cgroup_id(pid_t pid);
/* The group with that id, as "cgroup:/a/b", where it is mounted and below; or NULL. Free it. */
char *proc_cgroup_path(uint64_t id);

typedef VECTOR(pid_t) pid_list;

/* Appends the threads of a process. */
void proc_list_threads(pid_t pid, pid_list *out);

/* Of this process. */
bool has_capability(unsigned capability);

#endif
