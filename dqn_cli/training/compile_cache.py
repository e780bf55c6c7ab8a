"""Keep compiled code on disk, so that a repeated or resumed command starts sooner."""

import time
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax._src import compilation_cache

MAX_AGE_S = 14 * 24 * 3600


def use_compile_cache() -> None:
    """JAX's own limit on the cache's size is not used: a kill can leave its books unreadable."""
    if jax.config.values["jax_compilation_cache_dir"] is None:  # The user has not chosen one.
        with suppress(OSError):  # With no writable home, every command compiles.
            folder = platformdirs.user_cache_path("dqn", ensure_exists=True)
            for path in folder.glob("*-cache"):
                if time.time() - path.stat().st_mtime > MAX_AGE_S:
                    path.unlink(missing_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
    # An entry that cannot be read or written is simply compiled.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    _replace_torn_entries()


@cache
def _replace_torn_entries() -> None:
    """JAX writes an entry in place, so a kill can tear it, and never writes over one that exists.

    It tells nobody which entry it failed to read, so this wraps its private reader.
    """
    read = compilation_cache.get_executable_and_time

    def read_or_delete(key: str, *arguments: Any, **options: Any) -> Any:
        try:
            return read(key, *arguments, **options)
        except Exception:
            Path(jax.config.values["jax_compilation_cache_dir"], f"{key}-cache").unlink()
            raise

    compilation_cache.get_executable_and_time = read_or_delete  # type: ignore[assignment]
