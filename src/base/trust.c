#include "base/trust.h"

#include "base/memory.h"

#include <fcntl.h>
#include <sys/stat.h>

bool user_is_trusted(uid_t user)
{
    const char *invoker = geteuid() == 0 ? secure_getenv("SUDO_UID") : NULL;
    return user == 0 || user == geteuid() || (invoker && user == strtoul(invoker, NULL, 10));
}

int open_regular_file(const char *path, int flags)
{
    SCOPED_FD int handle = open(path, O_PATH | O_CLOEXEC | flags);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    /* Through the handle, since the path may by now lead elsewhere. */
    SCOPED_FREE char *same = text_format("/proc/self/fd/%d", handle);
    bool has_proc = access("/proc/self/fd", F_OK) == 0;
    return open(has_proc ? same : path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}
