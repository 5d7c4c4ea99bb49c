"""Event names mean what they mean to perf. No PMU is needed: both are shown a made-up one."""

import re

from harness import Scenario, for_each

PMU = {
    "type": "4",
    "format/event": "config:0-7,32-35",
    "format/umask": "config:8-15",
    "format/edge": "config:18",
    "format/cmask": "config:24-31",
    "format/ldlat": "config1:0-15",
    "events/slow-loads": "event=0x1cd,umask=0x1,ldlat=3",
}
MEMBERS = "config config1 config2 bp_type exclude_user exclude_kernel exclude_hv exclude_idle"
EVENTS = {
    "generic": "cycles,instructions,branches,branch-misses,cache-references,cache-misses,"
    "bus-cycles,ref-cycles,stalled-cycles-frontend,idle-cycles-backend,faults,cs,migrations",
    "cache": "L1-dcache-load-misses,L1-dcache-stores,L1-icache-loads,LLC-prefetch-misses,"
    "dTLB-store-misses,iTLB-loads,branch-load-misses,node-prefetches",
    "cache-synonyms": "L1-dcache-misses,l1d-write-miss,LLC,L2-prefetch,d-tlb-read-refs,bpu-misses",
    "modifiers": "cycles:u,cycles:k,cycles:uh,instructions:uI,cycles:upp,r1a8:k,branches:uD",
    "terms": "cpu/event=0x3c/,cpu/event=0xf2e,umask=0x41,edge,cmask=3/k,cpu/slow-loads/u,"
    "cpu/slow-loads,ldlat=31/,cpu/config=0x1234,config1=5/",
    "breakpoints": "mem:0x1000,mem:0x2000/8:w,mem:0x3000:x,mem:0x4000/1:rw:u",
}


class Encodings(Scenario):
    def sysfs(self, pmus: dict[str, dict[str, str]]) -> dict[str, str]:
        for pmu, files in pmus.items():
            for name, text in files.items():
                path = self.folder / "sys/bus/event_source/devices" / pmu / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text + "\n")
        return {"SYSFS_PATH": str(self.folder / "sys")}

    def first_attempt_of_perf(self, event: str, env: dict[str, str]) -> dict[str, int]:
        log = self.execute("perf", "stat", "-vv", "-e", event, "true", env=env, status=None).stderr
        block = log.split("perf_event_attr:\n")[1].split("---")[0]
        block = block.replace("{ bp_addr, config1 }", "config1").replace(
            "{ bp_len, config2 }", "config2"
        )
        return {
            key: int(value, 0) for key, value in re.findall(r"(\w+) +((?:0x)?[\da-f]+)\b", block)
        }

    @for_each(EVENTS)
    def test_against_perf(self, events: str) -> None:
        env = self.sysfs({"cpu": PMU, "software": {"type": "1"}})
        names = re.findall(r"(?:cpu/[^/]*/)?[^,]*", events)
        ours = self.json("list", "--encode", events, env=env)
        for name, encoding in zip(filter(None, names), ours, strict=True):
            theirs = self.first_attempt_of_perf(name, env)
            self.assertEqual(encoding["pmu_type"], theirs.get("type", 0), name)
            for member in [*MEMBERS.split(), "precise_ip", "pinned"]:
                self.assertEqual(encoding[member], theirs.get(member, 0), f"{member} of {name}")

    def test_a_value_too_wide_for_its_term(self) -> None:
        env = self.sysfs({"cpu": PMU})
        result = self.sonde("list", "--encode", "cpu/umask=0x100/", env=env, status=1)
        self.assertIn("only 8 bits", result.stderr)

    def test_cores_of_two_kinds_each_get_the_event(self) -> None:
        env = self.sysfs({"cpu_core": {"type": "4"}, "cpu_atom": {"type": "10"}})
        ours = self.json("list", "--encode", "instructions", env=env)
        self.assertEqual([encoding["config"] for encoding in ours], [4 << 32 | 1, 10 << 32 | 1])

    def test_so_does_a_third_kind(self) -> None:
        kinds = {"cpu_core": 4, "cpu_atom": 10, "cpu_lowpower": 11}
        env = self.sysfs({name: {"type": str(number)} for name, number in kinds.items()})
        ours = self.json("list", "--encode", "instructions", env=env)
        self.assertEqual([encoding["config"] >> 32 for encoding in ours], [4, 10, 11])
