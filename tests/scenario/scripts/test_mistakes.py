"""A mistake in a script is underlined and explained, and the program does not run."""

from harness import build, for_each
from scripting import ORDERS, Scripting

# The script, the part of it that is underlined, and what the message says.
MISTAKES = {
    "function": ('BEGIN { prinft("a"); }', "prinft", "Did you mean: print"),
    "builtin": ("BEGIN { print(nsec); }", "nsec", "Did you mean: nsecs"),
    "variable": ("BEGIN { $count = 1; print($cuont); }", "$cuont", "Did you mean: $count"),
    "map": ("BEGIN { @total = 1; print(@totl); }", "@totl", "Did you mean: @total"),
    "provider": ("uprobes:libc:free { }", "uprobes", "Did you mean: uprobe"),
    "setting": ("config = { max_strln = 9 } END { }", "max_strln = 9", "Did you mean: max_strlen"),
    "local": ('at:"charge" { print(quantiy); }', "quantiy", "Did you mean: quantity"),
    "member": ('at:"charge" { print(order->prize); }', "order->prize", "Did you mean: price"),
    "enumerator": ('at:"paint" /colour == "BLU"/ { }', 'colour == "BLU"', "Did you mean: BLUE"),
    "field": ('event:"heap" { print(args.sise); }', "args.sise", "Did you mean: size"),
    "conversion": ('at:"charge" { printf("%d", discount); }', "discount", "a real number"),
    "duration": ('at:"charge" { print(duration); }', "duration", "~\nOnly FUNCTION%call has"),
    "guessed_type": (
        'at:"paint" { print(@a); $a = @a; } at:"charge" { @a = order->item; }',
        "@a",
        "Put this clause before that one",
    ),
    "loop_before_the_keys": (
        'at:"paint" { for ($e : @a) { print($e); } } at:"charge" { @a[quantity] = 1; }',
        "@a",
        "put the clause that assigns to it before this one",
    ),
    "unsafe": ('at:"paint" { override(1); }', "override(1)", "needs --unsafe"),
    "kernel_probe": ("kprobe:vfs_read { }", "kprobe:vfs_read", "CAP_BPF and CAP_PERFMON"),
    "kernel_builtin": ("END { print(kstack); }", "END", "CAP_BPF and CAP_PERFMON"),
    "kernel_builtin_for_event": ('event:"heap" { print(ksym(1)); }', "ksym(1)", "in the kernel"),
    "result_at_entry": ("kprobe:vfs_read { print(retval); }", "retval", "only for kretprobe"),
    "clock": ("END { print(nsecs(boot)); }", "boot", "only the monotonic clock"),
    "iterator": ("iter:task { }", "iter", "iter probes are not supported"),
    "later_macro": ("macro one() { 1 } END { }", "macro", "'macro' is not supported"),
    "bars": ("END { @ = lhist(1, 0, 9999, 1); }", "lhist(1, 0, 9999, 1)", "more than 1000 bars"),
    "period": ("interval:999ns { }", "interval:999ns", "from 1 us"),
    "width": ('END { printf("%9999d", 1); }', '"%9999d"', "at most 4096"),
}

# Scripts beyond a limit, and what the message says.
TOO_MUCH = {
    "size": ("END { }" + " " * 2**20, "the script is too large"),
    "nesting": ("END { print(" + "(" * 9999 + "1" + ")" * 9999 + "); }", "deep"),
    "chain": ("END { print(" + "1 + " * 9999 + "1); }", "deep"),
    "maps": ("END { " + "".join(f"@m{i} = 1;" for i in range(1001)) + "}", "at most 1000 maps"),
    "clauses": ("END { }\n" * 4097, "at most 4,096 clauses"),
    "unrolling": ("END {" + "unroll(100) {" * 5 + "}" * 6, "this clause is too long"),
    "string": ('END { print("' + "a" * 1025 + '"); }', "at most 1024 bytes"),
    "values": (
        "END { $t0 = 1;" + "".join(f"$t{i + 1} = ($t{i}, $t{i});" for i in range(40)) + "}",
        "KiB for its values",
    ),
}


class Mistakes(Scripting):
    @for_each(MISTAKES)
    def test_is_underlined(self, case):
        script, part, words = case
        result = self.sonde("run", "-q", "-e", script, "--", build(ORDERS), status=125)
        _, line, underline = result.stderr.splitlines()[:3]
        self.assertEqual(line[underline.index("^") : len(underline)], part, result)
        self.assertIn(words, result.stderr)
        if part != "args.sise":  # The heap's events are known only once it has some.
            self.assertEqual(result.stdout, "")

    @for_each(TOO_MUCH)
    def test_a_limit_is_named(self, case):
        script, words = case
        (self.folder / "script.bt").write_text(script)
        result = self.sonde("run", "script.bt", status=1)
        self.assertIn(words, result.stderr)
        self.assertLess(len(result.stderr), 500)

    def test_the_place_is_that_in_the_file(self):
        (self.folder / "script.bt").write_text("#!/bin/bpftrace\n\nEND {\n  print($x);\n}\n")
        self.assertIn("script.bt:4:9: ", self.sonde("run", "script.bt", status=1).stderr)
