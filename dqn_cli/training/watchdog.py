"""Get a run out of an environment's call that never returns, once the run has to stop.

A thread finds such a call by looking at the main thread's stack, so a step pays nothing for it.
"""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable
from traceback import walk_stack
from types import FrameType
from typing import Self

STOP_PATIENCE_S = 3  # For one copy's call, once the run has been asked to stop.
TIME_UP_PATIENCE_S = 60  # Nobody is waiting then, so a slow call may as well finish.
BATCH_FACTOR = 5  # How much longer all the copies' calls may take together.
UNWIND_S = 2  # For the call to give way to an exception.
POLL_S = 0.1

# Our functions and Gymnasium's, by the environment's method that each stands for.
METHODS = {"send": "step", "recv": "step"} | {
    name: name for name in ("step", "reset", "render", "close")
}


class Hung(BaseException):
    """Not an Exception, so that no environment takes it for an error of its own and tries again."""


class Watchdog:
    """Raises Hung inside the call. Only the main thread can be watched, as only it takes signals.

    If that does not end the call, as in native code, `last_resort` must end the process. It runs
    in the watchdog's thread, while the main thread is held still.
    """

    def __init__(
        self,
        interrupted: Callable[[], bool],
        last_resort: Callable[[Hung], None],
        time_is_up: Callable[[], bool] = lambda: False,
    ) -> None:
        self._interrupted, self._time_is_up = interrupted, time_is_up
        self._last_resort = last_resort
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._done, self._holding = threading.Event(), threading.Lock()
        self._stuck: FrameType | None = None
        self._hung: Hung | None = None  # The first, since a hang in `close` only follows from it.

    def __enter__(self) -> Self:
        if hasattr(signal, "SIGURG") and threading.current_thread() is threading.main_thread():
            self._previous_handler = signal.signal(signal.SIGURG, self._raise_if_stuck)
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread.ident:
            self._done.set()
            self._thread.join()
            signal.signal(signal.SIGURG, self._previous_handler or signal.SIG_DFL)

    def _watch(self) -> None:
        batch = copy = None
        batch_since = copy_since = 0.0
        while not self._done.wait(POLL_S):
            patience_s = TIME_UP_PATIENCE_S if self._time_is_up() else math.inf
            if self._interrupted():
                patience_s = STOP_PATIENCE_S
            frames = _environment_call() if patience_s < math.inf else []
            ours = [f for f in frames if _is_ours(f) and _module(f) != "dqn_cli.envs.layers"]
            now = time.monotonic()
            if not ours:
                batch = copy = None
                continue
            if ours[-1] is not batch:
                batch, batch_since = ours[-1], now
            if ours[0] is not copy:
                copy, copy_since = ours[0], now
            if max(now - copy_since, (now - batch_since) / BATCH_FACTOR) >= patience_s:
                self._hung = self._hung or Hung(_describe(frames))
                self._break_out(frames[-1], self._hung)

    def _break_out(self, call: FrameType, hung: Hung) -> None:
        self._stuck = call
        _signal_main_thread()
        if self._done.wait(UNWIND_S) or not self._is_stuck():
            return
        with self._holding:
            _signal_main_thread()  # If the call returns after all, the handler waits for the lock.
            time.sleep(POLL_S)
            if self._is_stuck():
                self._last_resort(hung)

    def _raise_if_stuck(self, _number: int, _frame: object) -> None:
        with self._holding:
            if self._hung and self._is_stuck():
                raise self._hung

    def _is_stuck(self) -> bool:
        return _environment_call()[-1:] == [self._stuck]


def _signal_main_thread() -> None:
    """SIGURG is ignored by default, and next to no program has a use for it."""
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)


def _environment_call() -> list[FrameType]:
    """Return the main thread's frames, from the innermost out to our call into `envs`, if any."""
    frames: list[FrameType] = []
    for frame, _ in walk_stack(sys._current_frames()[threading.main_thread().ident or 0]):
        if _module(frame) == __name__:  # The signal's handler is running.
            frames.clear()
        elif _module(frame).startswith("dqn_cli.") and not _is_ours(frame):
            break
        else:
            frames.append(frame)
    while frames and not _is_ours(frames[-1]):
        frames.pop()
    return frames


def _describe(frames: list[FrameType]) -> str:
    theirs = next(place for place, frame in enumerate(frames) if _is_ours(frame))
    names = [frame.f_code.co_name for frame in frames[max(theirs - 1, 0) :]]
    method = next((f"{METHODS[name]}()" for name in names if name in METHODS), None)
    method = method or ("reset() or step()" if "restore" in names else "its constructor")
    for frame in frames[:theirs]:
        if _module(frame).partition(".")[0] not in sys.stdlib_module_names:
            method += f" ({frame.f_code.co_filename}, line {frame.f_lineno})"
            break
    return f"The environment hung in {method}."


def _is_ours(frame: FrameType) -> bool:
    return _module(frame).startswith("dqn_cli.envs.")


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
