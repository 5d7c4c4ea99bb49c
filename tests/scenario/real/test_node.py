"""V8 runs its builtins both in place and from a copy for each worker."""

import re
import shutil
from pathlib import Path

from harness import Scenario, for_each, timeout

NODE = Path(shutil.which("node") or "node").resolve()
SCRIPT = """
const { Worker, isMainThread } = require("worker_threads");
const rounds = Number(process.env.ROUNDS);
for (let i = 0; i < rounds; i++) {
    try { JSON.stringify([i]); if (i % 100 == 0) throw new Error(); } catch {}
}
if (isMainThread) new Worker(__filename).on("exit", () => new Worker(__filename));
else console.log("done");
"""


class Builtins(Scenario):
    def names_builtins(self):
        """Debian's own build is stripped."""
        libraries = re.findall(r"/\S*libnode\S*", self.execute("ldd", NODE).stdout)
        return "Builtins_JsonStringify" in self.execute("nm", NODE, *libraries).stdout

    @timeout(200)
    @for_each(["", "%call"])
    def test_are_counted_in_every_copy(self, suffix):
        (self.folder / "script.js").write_text(SCRIPT)
        probe = f"*node*!Builtins_Json*{suffix}"
        table = self.stat("-P", probe, "--", NODE, "script.js", env={"ROUNDS": "3000"})
        self.assertEqual(table.result.stdout, "done\ndone\n")
        if self.names_builtins():
            self.assertEqual(table.counts()["Builtins_JsonStringify"], 3 * 3000)
        else:
            self.assertIn("matched nothing", table.result.stderr)
