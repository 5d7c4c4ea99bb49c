"""Random functions, dense with what makes patching hard, as assembly for x86_64/generated.c.

Assembled with -DCOUNTING, the same source counts each site itself, which gives the right answer.
"""

import random
from dataclasses import dataclass, field

# Functions call only later ones of their own group, which bounds the depth.
GROUP = 4
WIDE = "rax rbx rcx rdx rsi rdi rbp r8 r9 r12 r13 r14 r15".split()
NARROW = "eax ebx ecx edx esi edi ebp".split()
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()

PRELUDE = r"""
#include "function.inc"

.macro site number
.Lsite\number:
#ifdef COUNTING
    movq %r11, %mm0
    mov site_hits + 8 * \number(%rip), %r11
    lea 1(%r11), %r11
    mov %r11, site_hits + 8 * \number(%rip)
    movq %mm0, %r11
#endif
.endm
"""


@dataclass
class Function:
    name: str
    entry: int  # the site that runs once a call
    sites: list[int] = field(default_factory=list)  # one for each instruction


class Generator:
    def __init__(self, seed, count):
        self.random = random.Random(seed)
        self.lines = [PRELUDE]
        self.tables = []
        self.owners = []
        self.functions = []
        for number in range(count):
            group_end = min(count, (number // GROUP + 1) * GROUP)
            self.function(f"f{number}", [f"f{later}" for later in range(number + 1, group_end)])

    def source(self):
        return "\n".join(
            [
                *self.lines,
                ".section .rodata",
                *self.tables,
                f"label function_count; .long {len(self.functions)}",
                f"label site_count; .long {len(self.owners)}",
                "label site_offsets",
                *(f".long .Lsite{site} - {owner}" for site, owner in enumerate(self.owners)),
                ".data; .p2align 3; label functions",
                *(f".quad {function.name}" for function in self.functions),
                f".bss; .p2align 3; label site_hits; .zero {8 * len(self.owners)}\n",
            ]
        )

    def site(self, name):
        self.lines.append(f"    site {len(self.owners)}")
        self.owners.append(name)
        return len(self.owners) - 1

    def emit(self, *instructions):
        function = self.functions[-1]
        for instruction in instructions:
            function.sites.append(self.site(function.name))
            self.lines.append(f"    {instruction}")

    def function(self, name, callees):
        self.lines.append(f"{self.random.choice(['function', 'packed_function'])} {name}")
        self.functions.append(Function(name, self.site(name)))
        if self.random.random() < 0.1:
            self.lines.append("    endbr64")
        labels = [f".L{name}_{block}" for block in range(self.random.choice([1, 1, 2, 3, 5, 9]))]
        for index, label in enumerate(labels):
            if index and self.random.random() < 0.2:
                self.lines.append("    .p2align 3")
            self.lines.append(f"{label}:")
            for _ in range(self.random.choice([0, 1, 1, 2, 4])):
                self.straight_code(callees)
            if later := labels[index + 1 :]:
                self.branch(labels[: index + 1], later, callees)
        self.leave(callees)
        self.lines.append(f"end {name}")

    def straight_code(self, callees):
        pick = self.random.choice
        wide, other, narrow, second = pick(WIDE), pick(WIDE), pick(NARROW), pick(NARROW)
        arithmetic = pick(["add", "sub", "adc", "sbb", "xor", "cmp", "mov"])
        cell = f"memory + {8 * self.random.randrange(6)}(%rip)"
        red_zone = f"-{8 * self.random.randint(1, 16)}(%rsp)"
        vector = f"%xmm{self.random.randrange(16)}"
        choices = [
            [pick(["cmc", "stc", "cltd", "cwtl", "nop", "lahf"])],
            [f"xchg %eax, %{narrow}"],
            [f"{arithmetic} %{narrow}, %{second}"],
            [f"{arithmetic} %{wide}, %{other}"],
            [f"{arithmetic} ${self.random.randrange(1 << pick([6, 30]))}, %{wide}"],
            [f"{arithmetic} %{wide}, {cell}"],
            [f"{arithmetic} {cell}, %{wide}"],
            [f"{arithmetic}l ${self.random.randrange(1 << 20)}, {cell}"],
            [f"cmov{pick(CONDITIONS)} %{wide}, %{other}"],
            [f"movq %{wide}, {vector}", f"movq {vector}, %{other}"],
            [f"mov %{wide}, {red_zone}", f"neg %{narrow}", f"add {red_zone}, %{other}"],
            [f"save %{wide}", f"inc %{wide}", f"restore %{wide}"],
        ]
        if callees:
            choices += [
                [f"call {pick(callees)}"],
                [f"lea {pick(callees)}(%rip), %r11", "call *%r11"],
            ]
        self.emit(*pick(choices))

    def branch(self, earlier, later, callees):
        pick = self.random.choice
        kind = pick(["none", "if", "if", "goto", "loop", "rcx", "switch", "leave", "leave if"])
        if kind == "if":
            self.emit(f"j{pick(CONDITIONS)} {pick(later)}")
        elif kind == "goto":
            self.emit(f"j{pick(CONDITIONS)} {later[0]}", f"jmp {pick(later)}")
        elif kind == "loop":
            self.emit("decl fuel(%rip)", f"jg {pick(earlier)}")
        elif kind == "rcx":
            self.emit("and $1, %ecx", f"{pick(['jrcxz', 'loop'])} {later[0]}", "inc %eax")
        elif kind == "switch":
            self.switch([later[0], *self.random.choices(later, k=3)])
        elif kind == "leave":
            self.emit(f"j{pick(CONDITIONS)} {later[0]}")
            self.leave(callees)
        elif kind == "leave if" and callees:
            self.emit(f"j{pick(CONDITIONS)} {pick(callees)}")

    def switch(self, cases):
        table = f".Ltable{len(self.tables)}"
        self.tables.append(
            f".p2align 2; {table}: .long " + ", ".join(f"{c} - {table}" for c in cases)
        )
        self.emit(f"mov %{self.random.choice(NARROW)}, %r10d", "and $3, %r10d")
        self.emit(f"lea {table}(%rip), %r11", "movslq (%r11, %r10, 4), %r10")
        # The addition leaves flags that depend on addresses, so they are set anew.
        self.emit("add %r11, %r10", "cmp %eax, %ebx", "jmp *%r10")

    def leave(self, callees):
        choices = [["ret"], ["ret"], ["ret"], ["rep ret"]]
        if callees:
            callee = self.random.choice(callees)
            choices += [[f"jmp {callee}"], [f"lea {callee}(%rip), %r11", "jmp *%r11"]]
        self.emit(*self.random.choice(choices))
