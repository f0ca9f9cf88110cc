"""Turn a request to stop into a note that the training loop reads between calls."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType

# Slurm sends SIGTERM on preemption, and SIGUSR1 when a job's time is nearly up.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)


@contextlib.contextmanager
def noted() -> Iterator[list[int]]:
    """Yields a list that collects the signals received. A second Ctrl-C stops at once."""
    received: list[int] = []

    def note(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    # Python lets only the main thread set handlers.
    handled = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in handled}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
