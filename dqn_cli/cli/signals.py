"""Let a run save before a signal ends it."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dqn_cli.training.watchdog import Hung, Watchdog

if hasattr(os, "register_at_fork"):  # A signal to an environment's own child is not for the run.
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))


@contextmanager
def deferred_signals(hangup: bool = True) -> Iterator[list[int]]:
    """Collect the signals that ask a run to stop. A second Ctrl-C does not wait."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        yield received
        return
    handled: set[int] = set()

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in handled:
            raise KeyboardInterrupt
        handled.add(number)
        received.append(number)

    names = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")  # Schedulers warn with the last two.
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # Under nohup, a closed terminal must go on being ignored.
    if hangup and hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        with _overheard(numbers, received):
            yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def deferred_unless_hung() -> Iterator[list[int]]:
    """As `deferred_signals`, for a command that has no run to save if its environment hangs."""

    def report(hung: Hung) -> int:
        print(f"dqn: error: {hung}", file=sys.stderr, flush=True)
        return 128 + signals[0]

    with deferred_signals() as signals:
        try:
            with Watchdog(lambda: bool(signals), lambda hung: os._exit(report(hung))):
                yield signals
        except Hung as hung:
            sys.exit(report(hung))


@contextmanager
def _overheard(numbers: list[int], received: list[int]) -> Iterator[None]:
    """Python's handlers wait for native code to return, but its wake-up socket does not."""

    def listen() -> None:
        while data := reader.recv(64):
            received.extend(number for number in data if number in numbers)

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    previous = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    with reader, writer:
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
            writer.shutdown(socket.SHUT_WR)
            listener.join()
