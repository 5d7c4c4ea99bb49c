#include "patch/skip.h"

const char *skip_reason_text(enum skip_reason reason)
{
    static const char *const texts[SKIP_REASON_COUNT] = {
        [SKIP_NONE] = "armed",
        [SKIP_NO_ROOM_AT_ENTRY] = "no room for a jump at the entry",
        [SKIP_NO_ROOM_AT_EXIT] = "no room for a jump at an exit",
        [SKIP_NO_ROOM_AT_LOOP] = "no room to redirect a loop that starts at the entry",
        [SKIP_NO_ROOM] = "no room for a jump",
        [SKIP_NOT_AN_INSTRUCTION] = "not the start of an instruction that runs",
        [SKIP_UNDECODABLE] = "has bytes that are no instruction",
        [SKIP_UNKNOWN_JUMP] = "has an indirect jump whose targets are unknown",
        [SKIP_UNTOUCHABLE] = "the program depends on these very bytes",
        [SKIP_UNKNOWN_LANDING_PADS] = "the object's exception tables cannot be read",
        [SKIP_OUT_OF_REACH] = "no free memory within reach of a jump",
        [SKIP_NO_MEMORY] = "the process cannot map more memory",
        [SKIP_NO_EXECUTABLE_MEMORY] =
            "a security policy (SELinux, seccomp or MDWE) forbids the process executable memory",
        [SKIP_SECCOMP] = "a seccomp filter may forbid mapping memory for the probes",
        [SKIP_CHANGED] = "the code in memory differs from the file",
        [SKIP_UNWRITABLE] = "the code cannot be written",
        [SKIP_UNSTOPPABLE] = "a thread would not stop for the code to be written",
        [SKIP_UNSEARCHABLE] = "a thread's stack cannot be searched for handlers that return here",
    };
    return texts[reason];
}
