#include "base/trust.h"

#include <stdlib.h>
#include <unistd.h>

bool user_is_trusted(uid_t user)
{
    const char *invoker = geteuid() == 0 ? secure_getenv("SUDO_UID") : NULL;
    return user == 0 || user == geteuid() || (invoker && user == strtoul(invoker, NULL, 10));
}
