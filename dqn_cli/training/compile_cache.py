"""Keep compiled code on disk, so that a repeated or resumed command starts sooner."""

import time
import warnings
from contextlib import suppress

import jax
import platformdirs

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
