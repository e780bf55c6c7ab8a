import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from helpers import config

from dqn_cli.envs.spaces import Spaces
from dqn_cli.networks.convolution import patch_convolution, stock_convolution
from dqn_cli.networks.products import LARGE_KERNEL, dense_product
from dqn_cli.networks.q_network import QNetwork

ATARI = Spaces(Box(0, 255, (4, 84, 84), np.uint8), Discrete(6), frame_stack=4)
TOLERANCE = {"float32": 1e-5, "bfloat16": 1e-2}


def relative_error(got, expected):
    assert got.shape == expected.shape
    return np.linalg.norm(np.asarray(got, np.float32) - expected) / np.linalg.norm(expected)


def assert_same_values_and_gradients(ours, theirs, x_shape, kernel_shape, dtype):
    random = np.random.default_rng(0)
    x, kernel = (random.normal(size=shape).astype(np.float32) for shape in (x_shape, kernel_shape))
    dy = random.normal(size=jax.eval_shape(theirs, x, kernel).shape).astype(np.float32)

    def run(function, x):
        y, pullback = jax.vjp(function, x, kernel)
        return y, *pullback(dy)

    run = jax.jit(run, static_argnums=0)
    for got, expected in zip(run(ours, jnp.asarray(x, dtype)), run(theirs, x), strict=True):
        assert relative_error(got, expected) < TOLERANCE[dtype]


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(
    ("x_shape", "size", "filters", "stride"),
    [
        ((4, 84, 84, 4), 8, 32, 4),
        ((4, 20, 20, 32), 4, 64, 2),
        ((4, 9, 9, 64), 3, 64, 1),
        ((3, 42, 51, 3), 8, 5, 4),
        ((1, 11, 14, 17), 4, 3, 2),
        ((5, 17, 16, 32), 5, 7, 5),
    ],
)
def test_patch_convolution_matches_the_stock_one(x_shape, size, filters, stride, dtype):
    assert_same_values_and_gradients(
        lambda x, kernel: patch_convolution(x, kernel, stride),
        lambda x, kernel: stock_convolution(x, kernel, stride),
        x_shape,
        (size, size, x_shape[3], filters),
        dtype,
    )


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("shape", [(3136, 512), (1031, 600)])
def test_large_dense_product_matches_matmul(shape, dtype):
    assert np.prod(shape) >= LARGE_KERNEL
    assert_same_values_and_gradients(dense_product, jnp.matmul, (5, shape[0]), shape, dtype)


@pytest.mark.parametrize(
    ("preset", "kernels"),
    [
        ("nature", [(8, 8, 4, 32), (4, 4, 32, 64), (3, 3, 64, 64), (7 * 7 * 64, 512), (512, 6)]),
        ("dqn2013", [(8, 8, 4, 16), (4, 4, 16, 32), (9 * 9 * 32, 256), (256, 6)]),
    ],
)
def test_the_papers_networks_have_the_papers_shapes(preset, kernels):
    network = QNetwork(config(f"env=pong preset={preset}").network, 6)
    params = jax.eval_shape(lambda: network.init_params(jax.random.key(0), ATARI))
    assert [layer["kernel"].shape for layer in params.values()] == kernels


def test_contrast_filters_ignore_overall_brightness():
    network = QNetwork(config("env=pong network.contrast_gain=4").network, 6)
    params = jax.jit(lambda: network.init_params(jax.random.key(0), ATARI))()
    dark = np.random.default_rng(0).integers(100, size=(2, 4, 84, 84), dtype=np.uint8)
    q_dark, q_bright = (jax.jit(network.q_values)(params, x) for x in (dark, dark + 150))
    np.testing.assert_allclose(q_bright, q_dark, atol=1e-4)
    assert np.abs(q_dark[0] - q_dark[1]).max() > 0.01


@pytest.mark.parametrize("precision", TOLERANCE)
def test_the_network_matches_a_plain_twin(precision):
    settings = config("env=pong preset=nature network.dueling=true").network
    network = QNetwork(settings, 6, precision)
    params = jax.jit(lambda: network.init_params(jax.random.key(0), ATARI))()
    stacks = np.random.default_rng(0).integers(256, size=(3, 4, 84, 84), dtype=np.uint8)

    x = stacks.transpose(0, 2, 3, 1).astype(np.float32) / 255
    for i, stride in enumerate([4, 2, 1]):
        layer = jax.device_get(params[f"convolution_{i}"])
        x = np.maximum(np.asarray(stock_convolution(x, layer["kernel"], stride)) + layer["bias"], 0)

    def dense(name, x):
        return x @ np.asarray(params[name]["kernel"]) + np.asarray(params[name]["bias"])

    x = np.maximum(dense("dense_0", x.reshape(3, -1)), 0)
    advantages = dense("q", x)
    expected = dense("value", x) + advantages - advantages.mean(1, keepdims=True)

    q_values = jax.jit(network.q_values)
    assert relative_error(q_values(params, stacks), expected) < TOLERANCE[precision]
    np.testing.assert_array_equal(
        q_values(network.rounded(params), stacks), q_values(params, stacks)
    )
