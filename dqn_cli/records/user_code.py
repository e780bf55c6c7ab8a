"""Tell one version of the user's own code from another."""

from typing import Any


def code_digest(config: dict[str, Any]) -> str | None:
    """Return a short hash of the user's code that a run's config names, if it names any."""
    return None
