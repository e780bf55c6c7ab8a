import json
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import jax
import psutil
import pytest

from dqn_cli.cli.main import main

LONG = tuple(Path(__file__).with_name("long.txt").read_text().splitlines())

jax.config.update("jax_numpy_rank_promotion", "raise")

# XLA's threads spin while they wait, so workers that share their cores waste much of them.
if "PYTEST_XDIST_WORKER" in os.environ and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[int(os.environ["PYTEST_XDIST_WORKER"][2:]) % len(cores)]})


def compile_quickly(on):
    """Most tests compile much and run little. Their commands must compile in the same way."""
    jax.config.update("jax_disable_most_optimizations", on)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(int(on))


compile_quickly(True)


def pytest_itemcollected(item):
    if f"{item.path.name}::{item.name}".startswith(LONG):
        item.add_marker(pytest.mark.long)


@pytest.fixture(scope="session", autouse=True)
def shared_compile_cache(tmp_path_factory):
    """One for all tests and their commands. Parallel workers have sibling folders."""
    base = tmp_path_factory.getbasetemp()
    folder = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled")
    jax.config.update("jax_compilation_cache_dir", folder)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder


@pytest.fixture(scope="session", autouse=True)
def default_signals():
    """`nohup` and a shell's `&` leave signals ignored, which every child would inherit.

    A handler is not inherited, so this process still outlives its terminal.
    """
    for number in (signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_process_left():
    """A test that fails may leave behind a run that would never end."""
    before = set(psutil.Process().children(recursive=True))
    yield
    for process in set(psutil.Process().children(recursive=True)) - before:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def optimised():
    """Compile as users do, for the tests that hold the optimised code to its answers."""
    compile_quickly(False)
    yield
    compile_quickly(True)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """Keep runs and marks of trust out of the checkout and the user's home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home" / "state"))


@pytest.fixture
def dqn(capfd):
    """Run a command in this process. Text is split at spaces, and `whole` words are not."""

    def run(text, *whole):
        capfd.readouterr()
        status = main([*text.split(), *whole])
        return Outcome(status, *capfd.readouterr())

    return run
