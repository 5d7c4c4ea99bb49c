/* Makes a sample that was taken in our code look as if the probed code were running. */
#ifndef SOURCE_KERNEL_DECODE_STUBS_H
#define SOURCE_KERNEL_DECODE_STUBS_H

#include "source/kernel/decode/places.h"

enum code_owner {
    CODE_OF_PROGRAM, /* perhaps a copy, in a stub */
    CODE_OF_HOOK,    /* it can fault, but makes no system call */
    CODE_OF_RUNTIME,
    CODE_OF_SETUP, /* the system calls that we inject, which run for no code of the program */
};

/* Says whose code the thread was in. Changes the sample's ip, registers and stack to match. */
enum code_owner sample_leave_stubs(struct sample *sample);

#endif
