"""Where the YAML files are, and which choices they offer. Help imports this, so it stays light."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries conf/ inside the package. A checkout has it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
GROUPS = ("experiment", "preset", "agent", "network", "optimizer", "replay", "exploration")


def choices(group: str, config_dir: Path | None = None) -> list[str]:
    folders = [folder / group for folder in (CONF, config_dir) if folder]
    files = (path.relative_to(folder) for folder in folders for path in folder.rglob("*.yaml"))
    return sorted({path.with_suffix("").as_posix() for path in files})


def tuned_envs() -> list[str]:
    return [
        name for name in choices("env") if name not in ("atari", "gym", "gym_grid", "gym_pixels")
    ]
