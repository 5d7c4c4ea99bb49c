#include "process/signal_codes.h"

#include "base/memory.h"

#define CODE(signal, name)  \
    {                       \
        signal, name, #name \
    }

static const struct {
    int signal; /* 0 for any */
    int code;
    const char *name;
} codes[] = {
    CODE(0, SI_USER),
    CODE(0, SI_KERNEL),
    CODE(0, SI_QUEUE),
    CODE(0, SI_TIMER),
    CODE(0, SI_MESGQ),
    CODE(0, SI_ASYNCIO),
    CODE(0, SI_SIGIO),
    CODE(0, SI_TKILL),
    CODE(SIGSEGV, SEGV_MAPERR),
    CODE(SIGSEGV, SEGV_ACCERR),
    CODE(SIGSEGV, SEGV_PKUERR),
    CODE(SIGBUS, BUS_ADRALN),
    CODE(SIGBUS, BUS_ADRERR),
    CODE(SIGBUS, BUS_OBJERR),
    CODE(SIGILL, ILL_ILLOPC),
    CODE(SIGILL, ILL_ILLOPN),
    CODE(SIGILL, ILL_PRVOPC),
    CODE(SIGFPE, FPE_INTDIV),
    CODE(SIGFPE, FPE_INTOVF),
    CODE(SIGFPE, FPE_FLTDIV),
    CODE(SIGFPE, FPE_FLTOVF),
    CODE(SIGFPE, FPE_FLTUND),
    CODE(SIGFPE, FPE_FLTRES),
    CODE(SIGFPE, FPE_FLTINV),
    CODE(SIGTRAP, TRAP_BRKPT),
    CODE(SIGTRAP, TRAP_TRACE),
    CODE(SIGCHLD, CLD_EXITED),
    CODE(SIGCHLD, CLD_KILLED),
    CODE(SIGCHLD, CLD_DUMPED),
    CODE(SIGCHLD, CLD_STOPPED),
    CODE(SIGCHLD, CLD_CONTINUED),
};

const char *signal_code_name(int signal, int code)
{
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].code == code && (!codes[i].signal || codes[i].signal == signal))
            return codes[i].name;
    return NULL;
}

/* With SI_KERNEL, as for a pointer that is not canonical, the CPU has not told the address. */
bool signal_has_address(const siginfo_t *info)
{
    int signal = info->si_signo;
    return info->si_code > 0 && info->si_code != SI_KERNEL &&
           (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
            signal == SIGTRAP);
}

pid_t signal_sender(const siginfo_t *info)
{
    int code = info->si_code;
    bool has_sender = code == SI_USER || code == SI_TKILL || code == SI_QUEUE || code == SI_MESGQ ||
                      (info->si_signo == SIGCHLD && code > 0 && code != SI_KERNEL);
    return has_sender ? info->si_pid : 0;
}
