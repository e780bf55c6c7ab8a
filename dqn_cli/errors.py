"""The errors that reach the user as a message, without a traceback."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """A wrong command, config or path. The command exits with status 2."""


class RunError(RuntimeError):
    """A failure while running. The command exits with status 1."""


class EnvError(RunError):
    """An environment failed. The agent is sound, so the run can be saved."""


def suggest(wrong: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Return a sentence that names the nearest choice, or `otherwise` if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(wrong.lower(), by_lower, n=1)
    return f"Did you mean {by_lower[nearest[0]]}?" if nearest else otherwise


def missing_extra(feature: str, extra: str) -> UsageError:
    return UsageError(f"{feature} needs an extra. In dqn's folder: pip install '.[{extra}]'")
