/*
 * confine HOW COMMAND...: runs a command under a seccomp filter, as a container or systemd would.
 * HOW is kNUMBER to kill for that system call, eNUMBER to fail it, or `code` to refuse memory for
 * code.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define UNLESS(test, value, skip) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, skip)
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)

int main(int count, char **words)
{
    CHECK(count > 2);
    unsigned number = (unsigned)atoi(words[1] + 1);
    struct sock_filter one_call[] = {
        LOAD(nr),
        UNLESS(BPF_JEQ, number, 1),
        ANSWER(words[1][0] == 'k' ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM),
        ANSWER(SECCOMP_RET_ALLOW),
    };
    struct sock_filter no_new_code[] = {
        LOAD(nr),
        UNLESS(BPF_JEQ, SYS_mmap, 5),
        LOAD(args[2]),
        UNLESS(BPF_JSET, PROT_EXEC, 3),
        LOAD(args[3]),
        UNLESS(BPF_JSET, MAP_ANONYMOUS, 1),
        ANSWER(SECCOMP_RET_ERRNO | EACCES),
        ANSWER(SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof one_call / sizeof *one_call, one_call};
    if (!number)
        program = (struct sock_fprog){sizeof no_new_code / sizeof *no_new_code, no_new_code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    execvp(words[2], words + 2);
    return 127;
}
