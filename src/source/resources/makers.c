#include "source/resources/makers.h"

#include <asm/ioctls.h>
#include <linux/bpf.h>
#include <linux/kvm.h>
#include <linux/nsfs.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>

#define ANY UINT32_MAX
/* These are newer than some systems' headers. */
#define BPF_TOKEN_CREATE_COMMAND 36
#define USERFAULTFD_NEW_REQUEST _IO(0xAA, 0)

/* A call makes one if its argument, under the mask, has the value. */
static const struct maker {
    uint32_t number;
    uint32_t argument, mask, value;
    const char *name;
} makers[] = {
    {__NR_ioctl, 1, ANY, TIOCGPTPEER, "pseudoterminal"},
    {__NR_ioctl, 1, ANY, NS_GET_USERNS, "namespace"},
    {__NR_ioctl, 1, ANY, NS_GET_PARENT, "namespace"},
    {__NR_ioctl, 1, ANY, SIOCGSKNS, "namespace"},
    {__NR_ioctl, 1, ANY, KVM_CREATE_VM, "anon_inode:kvm-vm"},
    {__NR_ioctl, 1, ANY, KVM_CREATE_VCPU, "anon_inode:kvm-vcpu"},
    {__NR_ioctl, 1, ANY, USERFAULTFD_NEW_REQUEST, "anon_inode:[userfaultfd]"},
    {__NR_seccomp, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
     "anon_inode:seccomp notify"},
    {__NR_landlock_create_ruleset, 2, ANY, 0, "anon_inode:[landlock-ruleset]"},
    {__NR_bpf, 0, ANY, BPF_MAP_CREATE, "anon_inode:bpf-map"},
    {__NR_bpf, 0, ANY, BPF_MAP_GET_FD_BY_ID, "anon_inode:bpf-map"},
    {__NR_bpf, 0, ANY, BPF_PROG_LOAD, "anon_inode:bpf-prog"},
    {__NR_bpf, 0, ANY, BPF_PROG_GET_FD_BY_ID, "anon_inode:bpf-prog"},
    {__NR_bpf, 0, ANY, BPF_BTF_LOAD, "anon_inode:btf"},
    {__NR_bpf, 0, ANY, BPF_BTF_GET_FD_BY_ID, "anon_inode:btf"},
    {__NR_bpf, 0, ANY, BPF_LINK_CREATE, "anon_inode:bpf_link"},
    {__NR_bpf, 0, ANY, BPF_LINK_GET_FD_BY_ID, "anon_inode:bpf_link"},
    {__NR_bpf, 0, ANY, BPF_RAW_TRACEPOINT_OPEN, "anon_inode:bpf_link"},
    {__NR_bpf, 0, ANY, BPF_ITER_CREATE, "anon_inode:bpf_iter"},
    {__NR_bpf, 0, ANY, BPF_ENABLE_STATS, "anon_inode:bpf-stats"},
    {__NR_bpf, 0, ANY, BPF_OBJ_GET, "anon_inode:bpf"},
    {__NR_bpf, 0, ANY, BPF_TOKEN_CREATE_COMMAND, "anon_inode:bpf-token"},
};

bool call_may_make_descriptor(uint32_t number)
{
    for (size_t i = 0; i < COUNT_OF(makers); i++)
        if (makers[i].number == number)
            return true;
    return false;
}

const char *call_made_descriptor(const struct made_call *call)
{
    for (const struct maker *maker = makers; maker < makers + COUNT_OF(makers); maker++)
        if (maker->number == call->number &&
            (call->arguments[maker->argument] & maker->mask) == maker->value)
            return maker->name;
    return NULL;
}
