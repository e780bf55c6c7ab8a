"""Where the YAML files are, and which choices they offer. Help imports this, so it stays light."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries conf/ inside the package. A checkout has it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
GROUPS = ("preset", "network", "optimizer", "replay", "exploration", "agent", "schedule")


def choices(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def tuned_envs() -> list[str]:
    return [name for name in choices("env") if name not in ("atari", "gym")]
