/* The built runtime, inside the controller. It is executable so that its cost can be measured. */
        .text
        .balign 64
        .globl runtime_start, runtime_end
        .hidden runtime_start, runtime_end
runtime_start:
        .incbin "runtime.bin"
runtime_end:

        .section .note.GNU-stack, "", @progbits
