/* The file, pipe or socket that a thread's system call is about. */
#include "explore/stack/survey.h"
#include "process/descriptor.h"

#include <sys/syscall.h>

static bool starts_with_descriptor(long number)
{
    static const long calls[] = {
        SYS_read,   SYS_readv,   SYS_pread64,   SYS_preadv,   SYS_recvfrom, SYS_recvmsg,
        SYS_write,  SYS_writev,  SYS_pwrite64,  SYS_pwritev,  SYS_sendto,   SYS_sendmsg,
        SYS_accept, SYS_accept4, SYS_connect,   SYS_recvmmsg, SYS_sendmmsg, SYS_getdents64,
        SYS_flock,  SYS_fcntl,   SYS_fdatasync, SYS_fsync,    SYS_ioctl,
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (number == calls[i])
            return true;
    return false;
}

void survey_find_file(struct survey *survey, struct surveyed_thread *thread)
{
    const struct snapshot *snapshot = &thread->snapshot;
    thread->file = NULL;
    if (!snapshot->is_in_system_call || snapshot->state == THREAD_RUNNING ||
        !starts_with_descriptor((long)snapshot->call.number))
        return;
    thread->fd = (int)snapshot->call.arguments[0];
    SCOPED_FREE char *name = descriptor_name(thread->process->pid, snapshot->tid, thread->fd);
    if (name)
        thread->file = pool_text(&survey->pool, name, strlen(name));
}
