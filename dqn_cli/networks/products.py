"""Matrix products that take bfloat16 or float32, accumulate in float32, and stay fast on a CPU."""

import jax
import jax.numpy as jnp
from jax import Array, lax


def product(a: Array, b: Array) -> Array:
    """Return `a @ b` in float32, as one call into XLA's matrix library.

    Left alone, XLA folds neighbouring casts and transposes into the product, which then runs
    in float32 or outside the library. The barriers keep them apart.
    """
    a, b = (lax.optimization_barrier(matrix.ravel()).reshape(matrix.shape) for matrix in (a, b))
    return lax.optimization_barrier(jnp.matmul(a, b, preferred_element_type=jnp.float32))


@jax.custom_vjp
def dense_product(x: Array, kernel: Array) -> Array:
    """[batch, inputs] @ [inputs, outputs], with the kernel rounded to the dtype of `x`."""
    return _forward(x, kernel)[0]


def _forward(x: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    rounded = kernel.astype(x.dtype)
    return product(x, rounded), (x, rounded)


def _backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    """Transpose only the matrices with a batch axis, which are far smaller than the kernel."""
    x, kernel = saved
    dy = dy.astype(x.dtype)
    return product(kernel, dy.T).T.astype(x.dtype), product(x.T, dy)


dense_product.defvjp(_forward, _backward)
