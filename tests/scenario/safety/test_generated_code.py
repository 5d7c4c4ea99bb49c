"""Generated functions give the same registers, flags and memory with random probes as without."""

import os
import random

from generator_x86_64 import Generator
from harness import GCC, Scenario, build, for_each, scaled

FIRST_SEED = int(os.environ.get("SONDE_SEED", 0))
FUNCTIONS = 200


class GeneratedCode(Scenario):
    def build_both(self, generator, seed):
        source = self.folder / "functions.S"
        source.write_text(generator.source())
        sources = ["x86_64/generated.c", "x86_64/registers.S", source]
        toolchain = GCC.plus("-fno-pie", "-no-pie") if seed % 2 else GCC
        return build(sources, toolchain), build(sources, toolchain, ["-DCOUNTING"])

    def sites_of(self, program):
        lines = self.execute(program, "sites").stdout.splitlines()
        return zip(*(map(int, line.split()) for line in lines))

    @staticmethod
    def choose_probes(chance, generator, offsets):
        """Each probe's name and definition, and the site that runs as often as it should fire."""
        density = chance.choice([0.03, 0.3, 1])
        for function in generator.functions:
            for suffix in ("", "%return", "%call"):
                if chance.random() < 0.4:
                    yield f"{function.name}_{suffix[1:]}", function.name + suffix, function.entry
            for site in function.sites:
                if offsets[site] and chance.random() < density / 3:
                    yield f"site{site}", f"{function.name}+{offsets[site]}", site

    @for_each({f"seed-{s}": s for s in range(FIRST_SEED, FIRST_SEED + scaled(6, 400))})
    def test_behaves_the_same_and_is_counted_exactly(self, seed):
        generator = Generator(seed, FUNCTIONS)
        program, counting = self.build_both(generator, seed)
        plain = self.execute(program).stdout
        self.assertEqual(self.execute(counting).stdout, plain)
        offsets, _ = self.sites_of(program)
        _, hits = self.sites_of(counting)

        chosen = list(self.choose_probes(random.Random(seed), generator, offsets))
        (self.folder / "probes").write_text("".join(f"{n}={point}\n" for n, point, _ in chosen))
        counted = self.stat("--probes", "probes", "--", program)
        self.assertEqual(counted.result.stdout, plain)
        self.assertEqual(self.record("--probes", "probes", "--", program).stdout, plain)
        for table in (counted, self.report()):
            skipped = {skip["event"] for skip in table.skipped}
            self.assertLess(len(skipped), len(chosen) / 4)
            counts = table.counts("event")
            wrong = [
                (point, counts[name], hits[site])
                for name, point, site in chosen
                if counts[name] != (0 if name in skipped else hits[site])
            ]
            self.assertEqual(wrong, [])
