"""A probe changes no register, flag or byte of stack that the program can see."""

from exact import Exact
from harness import COMPILERS, MATRIX, build, for_each

# Enough calls to fill a ring many times, so that the slow paths run too.
MANY = 400_000


def registers():
    return build(["x86_64/registers.c", "x86_64/registers.S"])


class MachineState(Exact):
    @for_each(MATRIX)
    def test_scratch_registers_red_zone_and_errno(self, toolchain):
        paths = {"crowded": 10, "crowded known_leaf": 10, "red_zone_leaf": 10, "first_in_thread": 1}
        self.assert_exact([build("control/live_values.c", toolchain)], paths)

    @for_each(COMPILERS)
    def test_floating_point_values(self, toolchain):
        program = build("x86_64/floats.c", toolchain, ["-lm"])
        names = ["last_double", "negate_long", "mix_vectors"]
        self.assert_counted([program, MANY], dict.fromkeys(names, MANY))

    @for_each({"roomy": 32768, "misaligned": 32763, "nearly-full": 256})
    def test_every_register_and_flag_on_a_stack_that_is(self, room):
        self.assert_counted([registers(), MANY, room], {"bystander": MANY})
        self.assert_nested([registers(), 10, room], {"bystander": 10, "is_less": 10})

    def test_probes_in_the_middle_of_a_function(self):
        asked = [
            "-P",
            "branch=is_less+2",
            "-P",
            "middle=bystander+14",
            "--",
            registers(),
            MANY,
            256,
        ]
        self.assertEqual(self.stat(*asked).counts("event"), {"branch": MANY, "middle": MANY})
        self.record(*asked)
        self.assertEqual(self.report().counts("event"), {"branch": MANY, "middle": MANY})

    @for_each(COMPILERS)
    def test_handler_on_a_small_alternate_stack(self, toolchain):
        self.assert_exact(
            [build("control/small_signal_stack.c", toolchain)],
            {"interrupted": 5, "interrupted on_signal": 5, "interrupted on_signal in_handler": 5},
        )
