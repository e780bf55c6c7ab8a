"""Recognise environments that are written for another API than Gymnasium's, and name the fix."""

import re
import sys
from traceback import walk_tb
from typing import Any

OLD_GYM = (
    "follows the old Gym API. Subclass gymnasium.Env, have reset(self, *, seed=None, options=None) "
    "return (observation, info), and have step return (observation, reward, terminated, "
    "truncated, info). Or return it from a function, wrapped in shimmy's GymV21CompatibilityV0"
)
PETTINGZOO = (
    "is a PettingZoo environment, for several agents, and dqn trains one. Write a gymnasium.Env "
    "whose step also plays the other agents, and pass env=MODULE:CLASS"
)
BY_PACKAGE = {
    "gym": OLD_GYM,
    "pettingzoo": PETTINGZOO,
    "dm_env": "is a dm_env environment. Return it from a function, wrapped in shimmy's "
    "DmControlCompatibilityV0, and pass env=MODULE:FUNCTION",
}
VECTOR = (
    "is a vector environment, and is registered as a single one. Register it as a "
    "vector_entry_point, or pass env=MODULE:FUNCTION"
)
SIGNS = {
    r"reset\(\) got an unexpected keyword argument": "its reset lacks seed or options",
    r"unpack \(expected 2|unpack non-iterable": "its reset does not return (observation, info)",
    r"unpack \(expected 5, got 4": "its step returns four values",
}


class OldApiError(Exception):
    pass


def api_of_id(env_id: str) -> str | None:
    """For an id that Gymnasium does not know. Each of these returns the rest of a sentence."""
    name = env_id.rpartition(":")[2]
    if re.match(r"pettingzoo\b", env_id) or re.fullmatch(r"([a-z_0-9]+[./])*[a-z_0-9]+_v\d+", name):
        return PETTINGZOO
    registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    if name in getattr(registry, "env_specs", registry):
        return f"is registered with gym, not gymnasium, and so {OLD_GYM}"
    return None


def api_of_creator(creator: Any, error: Exception) -> str | None:
    """Of what a function has returned, Gymnasium's refusal is the only trace."""
    modules = [base.__module__ for base in getattr(creator, "__mro__", ())]
    modules += re.findall(r"actual class: <class '([\w.]+)'", str(error))
    if "Gym is incompatible" in str(error):
        return OLD_GYM
    is_vector = any(module.startswith("gymnasium.vector") for module in modules)
    if is_vector and "must inherit from" in str(error):
        return VECTOR
    packages = (module.partition(".")[0] for module in modules)
    return next((BY_PACKAGE[package] for package in packages if package in BY_PACKAGE), None)


def check_reset(result: Any) -> tuple[Any, dict[str, Any]]:
    if not (isinstance(result, tuple | list) and len(result) == 2 and hasattr(result[1], "keys")):
        raise OldApiError("its reset does not return (observation, info)")
    return result[0], result[1]


def old_api_sign(error: BaseException) -> str | None:
    """Return what shows the old API, if that is why Gymnasium's code or ours has failed."""
    if isinstance(error, OldApiError):
        return str(error)
    frame, _ = list(walk_tb(error.__traceback__))[-1]
    if not frame.f_globals.get("__name__", "").startswith(("gymnasium.", "dqn_cli.envs.")):
        return None
    return next((sign for words, sign in SIGNS.items() if re.search(words, str(error))), None)
