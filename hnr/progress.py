"""A progress bar on standard error, for long work on a terminal or in a notebook."""

import sys
import threading
import time
from types import TracebackType
from typing import Any

DELAY_SECONDS = 1.0  # shorter work shows nothing, and never imports tqdm
REDRAW_SECONDS = 0.2


class Progress:
    """One phase of work, as a context manager. Without a `total` it shows the time spent.

    `show` is the user's ``progress`` argument. A thread draws the bar, so that its clock runs
    on through long native calls.
    """

    def __init__(
        self, show: bool | None, label: str, total: float | None = None, unit: str = "it"
    ) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.done: float = 0
        self.scale = 1.0  # what one of `done` is worth on the bar
        self.note = ""
        self._forced = bool(show)
        self._shown = watched if show is None else show
        self._style: dict[str, Any] = {"desc": label, "total": total, "unit": unit}
        if total is None:
            self._style["bar_format"] = "{desc}: {elapsed}{postfix}"

    def _paint(self) -> None:
        started = time.time()
        if not self._forced and self._finished.wait(DELAY_SECONDS):
            return
        from tqdm import tqdm

        with tqdm(**self._style, leave=self._forced, smoothing=0, file=sys.stderr) as bar:
            bar.start_t = started
            finished = False
            while not finished:
                finished = self._finished.wait(REDRAW_SECONDS)
                bar.n = int(min(self.done * self.scale, bar.total or 0))
                bar.set_postfix_str(self.note)

    def __enter__(self) -> "Progress":
        if self._shown:
            self._finished = threading.Event()
            self._painter = threading.Thread(target=self._paint, daemon=True)
            self._painter.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._shown:
            self._finished.set()
            self._painter.join()
