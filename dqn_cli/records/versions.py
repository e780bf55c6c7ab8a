"""Refuse a file that a later release wrote."""

from pathlib import Path

from dqn_cli.errors import UsageError


def check_version(path: Path, found: object, readable: int) -> None:
    if str(found) != str(readable):
        raise UsageError(
            f"{path} has format version {found}, and this dqn reads version {readable}. "
            "Upgrade dqn."
        )
