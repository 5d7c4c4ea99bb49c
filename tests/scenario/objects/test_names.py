"""Functions are found wherever their names are kept, and each has one name of its own."""

import gzip
import re

from harness import GCC, Scenario, build, for_each

BUSY = """
__attribute__((noinline)) static void helper(int rounds) {
    for (volatile int i = 0; i < rounds; i++) {}
}
"""
FIRST = BUSY + 'void other(int rounds) { helper(rounds); __asm__(""); }'
SECOND = (
    BUSY
    + """void other(int);
int main(int count, char **words) { helper(count * 30000000); other(count * 30000000); }"""
)


class Names(Scenario):
    def twins(self, *flags):
        for name, text in {"first.c": FIRST, "second.c": SECOND}.items():
            (self.folder / name).write_text(text)
        return build([self.folder / "first.c", self.folder / "second.c"], GCC.plus(*flags))

    def test_symbols_that_are_packed_into_a_section(self):
        script = """objcopy --only-keep-debug "$0" names && objcopy -S -K helper names && xz names
            strip -o packed "$0" && objcopy --add-section .gnu_debugdata=names.xz packed"""
        self.execute("sh", "-ec", script, self.twins())
        self.assertEqual(self.stat("-P", "helper", "--", "./packed").counts(), {"helper": 2})

    def test_debug_sections_in_zstd(self):
        self.execute("objcopy", "--compress-debug-sections=zstd", self.twins(), "packed")
        events = self.trace("-P", "helper rounds", "--", "./packed").events
        self.assertEqual([event["fields"] for event in events], [{"rounds": 30000000}] * 2)

    @for_each({"named": ["-P", "helper%call"], "glob": ["-P", "help*%call"], "samples": ["-g"]})
    def test_two_functions_of_one_name_stay_apart(self, sources):
        self.record(*sources, "--", self.twins())
        self.assertEqual(len(self.report().where(symbol="helper")), 2)
        self.sonde("export", "--format", "callgrind", "-o", "profile")
        listing = self.execute("callgrind_annotate", "--auto=no", "profile").stdout
        self.assertEqual(len(re.findall(r":helper\b", listing)), 2, listing)
        self.sonde("export", "--format", "pprof", "-o", "profile")
        message = gzip.decompress((self.folder / "profile").read_bytes())
        fields = self.execute("protoc", "--decode_raw", stdin=message).stdout
        name = re.findall(r'^6: "?(.*?)"?$|^6 \{', fields, re.M).index("helper")
        self.assertEqual(len(re.findall(rf"^5 \{{\n  1: \d+\n  2: {name}\n", fields, re.M)), 2)

    def test_a_clone_has_its_functions_name_in_rows_and_stacks_alike(self):
        self.record("-g", "--", self.twins("-flto", "-fno-ipa-icf"))
        table = self.report()
        names = [row["symbol"] for row in table.rows if "helper" in (row["symbol"] or "")]
        self.assertEqual(names, ["helper", "helper"])
