"""The page shows the samples of `-e wall`."""

from harness import build
from page import PageTest


class WallInPage(PageTest):
    def test_the_flame_graph_has_threads_that_wait(self):
        self.record("-e", "wall", "--", build("hangs/shift.c", flags=["-pthread"]), 4, status=7)
        self.view()
        self.assertLessEqual({"listen_for_ever", "nap"}, set(self.written()))
