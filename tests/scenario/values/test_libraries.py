"""The variables of libraries, and those of one object in a probe on another."""

from harness import GCC, MUSL, Scenario, build, for_each
from values.places import line_of

STEP = line_of("library.c", "step")
DESCRIPTORS = "-mtls-dialect=gnu2"
MODELS = {
    "dynamic": GCC,
    "static": GCC.plus("-ftls-model=initial-exec"),
    "descriptors": GCC.plus(DESCRIPTORS),
    "musl": MUSL,
    "musl_descriptors": MUSL.plus(DESCRIPTORS),
}


def linked(toolchain=GCC, *flags):
    library = build("values/library.c", toolchain, ["-shared"])
    path = f"-Wl,-rpath,{library.parent}"
    return build("values/library_user.c", toolchain, [*flags, library, path])


class Libraries(Scenario):
    def values(self, probe, *command, **options):
        events = self.trace("-P", probe, "--", *command, **options).events
        return [list(event["fields"].values()) for event in events]

    @for_each(MODELS)
    def test_thread_locals_and_copied_variables(self, toolchain):
        values = self.values(f"{STEP} per_thread taken_over", linked(toolchain))
        self.assertEqual(values, [[21, 5], [22, 5]])

    @for_each({name: model for name, model in MODELS.items() if name != "static"})
    def test_thread_locals_that_have_no_fixed_place(self, toolchain):
        values = self.values(
            f"liblibrary!{STEP} per_thread exported_per_thread",
            build("values/library_user.c", toolchain, ["-DLOADS"]),
            build("values/library.c", toolchain, ["-shared"]),
            env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=0"},
        )
        self.assertEqual(values, [[21, 31], [22, 32]])

    @for_each({"copied": [], "imported": ["-fPIC"]})
    def test_a_program_sees_its_libraries(self, flags):
        names = "taken_over unused_elsewhere exported_per_thread private_to_library@library.c errno"
        # Each process has its libraries in other places.
        values = self.values(
            f"library_user!after_step {names}", "sh", "-c", "$0; $0", linked(GCC, *flags)
        )
        self.assertEqual(values, [[5, 2.5, 31, 40, 1], [5, 2.5, 32, 40, 2]] * 2)

    def test_a_library_sees_its_program(self):
        self.assertEqual(
            self.values("library_step by if of_the_program == 50", linked()), [[1], [2]]
        )

    def test_a_global_is_read_at_a_return_in_another_object(self):
        values = self.values("hand_over%return of_the_program $retval", linked(GCC, "-Wl,-z,now"))
        self.assertEqual(values, [[50, 26], [50, 27]])

    def test_a_bare_name_is_never_a_static_of_another_object(self):
        result = self.sonde("stat", "-P", "after_step private_to_library", linked(), status=125)
        self.assertIn("there is no variable private_to_library", result.stderr)
