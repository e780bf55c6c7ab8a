"""The memory that a program needs while it runs, for its activations and gradients."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any

import jax
from jax.extend.core import Jaxpr, Var, jaxprs_in_params
from jax.stages import Traced

ROUGH_BYTES = 2**29  # Below this, an estimate is good enough, and saves a wait for the compiler.


def scratch_bytes(program: Traced, memory: Any) -> int:
    """`memory` holds the shapes of the arrays that the program updates in place."""
    in_place = {(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(memory)}
    estimate = _peak_bytes(program.jaxpr.jaxpr, in_place)
    if estimate > ROUGH_BYTES:
        with suppress(jax.errors.JaxRuntimeError):  # It is too large even to compile.
            if analysis := program.lower().compile().memory_analysis():
                return int(analysis.temp_size_in_bytes)
    return estimate


def _peak_bytes(jaxpr: Jaxpr, in_place: set[Any]) -> int:
    """Return the most that is alive at once, if operations run as written and none are fused."""

    def size(array: Any) -> int:
        if not hasattr(array, "shape") or (array.shape, array.dtype) in in_place:
            return 0
        return int(math.prod(array.shape) * array.dtype.itemsize)

    uses = [*(equation.invars for equation in jaxpr.eqns), jaxpr.outvars]
    last_use = {var: time for time, used in enumerate(uses) for var in used if isinstance(var, Var)}
    freed: Counter[int] = Counter()
    alive = peak = 0
    for time, equation in enumerate(jaxpr.eqns):
        made = {var: size(var.aval) for var in equation.outvars}
        inside = [_peak_bytes(inner, in_place) for inner in jaxprs_in_params(equation.params)]
        peak = max(peak, alive + max([sum(made.values()), *inside]))
        for var, count in made.items():
            freed[last_use.get(var, time)] += count
        alive += sum(made.values()) - freed[time]
    return peak
