"""Let a run save before a signal ends it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_signals(hangup: bool = True) -> Iterator[list[int]]:
    """Collect the signals that ask a run to stop. A second Ctrl-C does not wait."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    names = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")  # Schedulers warn with the last two.
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # Under nohup, a closed terminal must go on being ignored.
    if hangup and hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        numbers = []
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
