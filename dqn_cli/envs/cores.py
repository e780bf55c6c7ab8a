"""How many cores this process may use."""

import os


def usable_cores() -> int:
    """A job that is pinned to some has fewer than the machine."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
