"""Folder names that say what varies, and are safe on any file system."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

MAX_BYTES = 160  # File systems allow 255, and a job's other files add to its name.


def job_name(point: Mapping[str, str], seed: int, taken: set[str]) -> str:
    """Return a name such as `env=pong,agent.n_step=3,seed=0`, and add it to those `taken`."""
    texts = {key: text for key, text in point.items() if key != "seed"}
    name = ",".join(f"{_safe(key)}={_safe(text)}" for key, text in texts.items())
    ending = f"{',' * bool(name)}seed={seed}"
    if len(name.encode()) > MAX_BYTES or (name + ending).casefold() in taken:
        name = f"{_cut(name)}-{_digest(repr(texts))}"
    taken.add((name + ending).casefold())  # macOS and Windows ignore case.
    return name + ending


def default_folder(env_ids: Iterable[str], keys: Iterable[str], identity: str) -> Path:
    """The name follows from the sweep's `identity`, so the same command finds it again."""
    first, *others = dict.fromkeys(env_ids)
    varied = [key.rpartition(".")[2] for key in keys if key not in ("env", "env.id", "seed")]
    name = "-".join([f"{len(others) + 1}envs" if others else first, *varied[:3]])
    return Path("runs", f"sweep-{_cut(_safe(name))}-{_digest(identity)}")


def _safe(text: str) -> str:
    text = re.sub(r"^(\d+)\.0$", r"\1", text)  # Hydra reads 1e6 as 1000000.0.
    return re.sub(r"[^\w.+-]+", "_", text).strip("_.") or "_"


def _cut(name: str) -> str:
    return name.encode()[:MAX_BYTES].decode(errors="ignore")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
