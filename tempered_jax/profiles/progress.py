"""Showing that a sweep is alive, even while one unit takes hours."""

import datetime
import sys
import threading
import time
from typing import Self

from tqdm import tqdm  # as text, since its widget warns in a notebook that lacks ipywidgets

QUIET_SECONDS = 3.0
LOG_SECONDS = 30.0
_REDRAW_SECONDS = 0.5


class Progress:
    """A bar on a terminal or in a notebook, and otherwise a plain line now and then, on stderr.

    A thread draws it, so the work need only set `title`, `done`, `detail` and the time `left`.
    """

    def __init__(self, title: str, done: int = 0, total: int | None = None, *, show: bool) -> None:
        self.title, self.done, self.detail, self.left = title, done, "", ""
        self._total, self._show = total, show
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        if self._show:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._show:
            self._thread.join()

    def _watch(self) -> None:
        began = time.monotonic()
        if self._ended.wait(QUIET_SECONDS):
            return
        redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        (self._draw_bar if redraws else self._print_lines)(began)

    def _draw_bar(self, began: float) -> None:
        layout = "{desc} |{bar}|"
        with tqdm(total=self._total, bar_format=layout, leave=False, dynamic_ncols=True) as bar:
            while not self._ended.is_set():
                bar.n = self.done
                bar.set_description_str(self._line(began))
                self._ended.wait(_REDRAW_SECONDS)

    def _print_lines(self, began: float) -> None:
        due, had_time = 0.0, False
        while not self._ended.is_set():
            if time.monotonic() >= due or (self.left and not had_time):
                due, had_time = time.monotonic() + LOG_SECONDS, bool(self.left)
                print(self._line(began), file=sys.stderr, flush=True)
            self._ended.wait(min(LOG_SECONDS, _REDRAW_SECONDS))

    def _line(self, began: float) -> str:
        elapsed = datetime.timedelta(seconds=round(time.monotonic() - began))
        count = f"{self.done} of {self._total} cells" if self._total else ""
        facts = filter(None, [count, self.detail, self.left])
        return f"[{elapsed}] {self.title}: {', '.join(facts)}"
