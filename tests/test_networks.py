from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import agent_of

from dqn_cli.envs.observations import Observation
from dqn_cli.networks.cpu.convolution import convolve, rectify, stock_convolution
from dqn_cli.networks.cpu.pooling import max_pool
from dqn_cli.networks.cpu.products import dense_product
from dqn_cli.networks.layers import Convolution, Dense, Lstm, kernel_sides, largest_singular_value
from dqn_cli.networks.torsos.convolutional import adaptive_max_pool

TOLERANCE = {"float32": 1e-5, "bfloat16": 1e-2}


def pong_network(text, precision="float32"):
    """Return the network and fresh weights."""
    network = agent_of(f"env=pong {text} precision={precision}").network
    return network, jax.jit(network.init)(jax.random.key(0))


def q_function(network):
    return jax.jit(lambda weights, x: network.q_values(weights, Observation(x)))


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
        ((2, 84, 84, 4), 5, 32, 5),
        ((2, 9, 8, 24), (1, 3), 7, 1),
        ((2, 9, 8, 5), (3, 1), 7, 1),
        ((2, 13, 12, 17), (2, 5), 3, 2),
        ((2, 13, 12, 3), (4, 1), 3, 2),
    ],
)
def test_convolve_matches_the_stock_one(x_shape, size, filters, stride, dtype):
    assert_same_values_and_gradients(
        lambda x, kernel: convolve(x, kernel, stride),
        lambda x, kernel: stock_convolution(x, kernel, stride),
        x_shape,
        (*kernel_sides(size), x_shape[3], filters),
        dtype,
    )


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_rectify_matches_a_bias_and_a_relu(dtype):
    assert_same_values_and_gradients(
        lambda y, bias: rectify(y.astype(jnp.float32), bias, dtype).astype(jnp.float32),
        lambda y, bias: jax.nn.relu(y + bias[None, None, None]),
        (3, 5, 4, 7),
        (7,),
        dtype,
    )


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(
    ("rows", "shape"), [(5, (3136, 512)), (5, (1031, 600)), (200, (1031, 600)), (5, (30, 7))]
)
def test_dense_product_matches_matmul(rows, shape, dtype):
    assert_same_values_and_gradients(dense_product, jnp.matmul, (rows, shape[0]), shape, dtype)


@pytest.mark.parametrize(
    ("preset", "kernels"),
    [
        ("nature", [(8, 8, 4, 32), (4, 4, 32, 64), (3, 3, 64, 64), (7 * 7 * 64, 512), (512, 6)]),
        ("dqn2013", [(8, 8, 4, 16), (4, 4, 16, 32), (9 * 9 * 32, 256), (256, 6)]),
        ("munchausen", [(8, 8, 4, 32), (4, 4, 32, 64), (3, 3, 64, 64), (7744, 512), (512, 6)]),
        ("der", [(5, 5, 4, 32), (5, 5, 32, 64), (576, 256), (256, 306), (576, 256), (256, 51)]),
    ],
)
def test_the_papers_networks_have_the_papers_shapes(preset, kernels):
    network = agent_of(f"env=pong preset={preset}").network
    params = jax.eval_shape(network.init, jax.random.key(0)).trained
    assert sorted(layer["kernel"].shape for layer in params.values()) == sorted(kernels)


def test_squeeze_has_a_fraction_of_the_nature_networks_weights_and_arithmetic():
    def cost(name):
        network = agent_of(f"env=pong preset=nature network={name} precision=float32").network
        weights = jax.eval_shape(network.init, jax.random.key(0))
        lowered = q_function(network).lower(weights, np.zeros((1, 4, 84, 84), np.uint8))
        return sum(x.size for x in jax.tree.leaves(weights)), lowered.cost_analysis()["flops"]

    (weights, flop), (nature_weights, nature_flop) = cost("squeeze"), cost("nature")
    assert nature_flop == pytest.approx(2 * 9.35e6, rel=0.02)
    assert weights <= nature_weights / 7.5 and flop <= nature_flop / 2


def test_same_padding_matches_flax():
    x = np.random.default_rng(0).normal(size=(2, 21, 18, 3)).astype(np.float32)
    ours, theirs = Convolution(5, 4, 2, "uniform", padded=True), nn.Conv(5, (4, 4), 2, "SAME")
    params = ours.init(jax.random.key(0), x)
    np.testing.assert_allclose(ours.apply(params, x), theirs.apply(params, x), atol=1e-5)


def test_a_motion_gain_magnifies_each_frames_difference_from_the_stacks_mean():
    (network, weights), (plain, _) = (pong_network(f"network.motion_gain={g}") for g in (8, 1))
    changes = np.random.default_rng(0).integers(-4, 5, size=(2, 4, 84, 84))
    changes[:, -1] = -changes[:, :-1].sum(axis=1)
    still = np.random.default_rng(1).integers(100, 150, size=(2, 1, 84, 84))
    stacks, magnified = ((still + gain * changes).astype(np.uint8) for gain in (1, 8))
    expected = q_function(plain)(weights, magnified)
    assert relative_error(q_function(network)(weights, stacks), expected) < 1e-4


def test_contrast_filters_ignore_overall_brightness():
    network, weights = pong_network("network.contrast_gain=4")
    dark = np.random.default_rng(0).integers(100, size=(2, 4, 84, 84), dtype=np.uint8)
    q_dark, q_bright = (q_function(network)(weights, x) for x in (dark, dark + 150))
    np.testing.assert_allclose(q_bright, q_dark, atol=1e-4)
    assert np.abs(q_dark[0] - q_dark[1]).max() > 0.01


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.usefixtures("optimised")
def test_the_network_matches_a_plain_twin(precision):
    network, weights = pong_network("preset=nature network.dueling=true", precision)
    params = weights.trained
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

    q_values = q_function(network)
    assert relative_error(q_values(weights, stacks), expected) < TOLERANCE[precision]
    rounded = replace(weights, trained=network.rounded(params))
    np.testing.assert_array_equal(q_values(rounded, stacks), q_values(weights, stacks))


@pytest.mark.parametrize("shape", [(2, 8, 6, 3), (2, 7, 11, 3)])
def test_max_pool_matches_the_stock_one_even_among_equal_values(shape):
    def stock(x):
        return nn.max_pool(x, (3, 3), (2, 2), [(1, 1), (1, 1)])

    random = np.random.default_rng(0)
    x = random.integers(-4, 0, shape).astype(np.float32)
    dy = random.normal(size=jax.eval_shape(stock, x).shape).astype(np.float32)
    ours, theirs = (
        jax.jit(lambda x, f=f: (f(x), jax.vjp(f, x)[1](dy)[0]))(x) for f in (max_pool, stock)
    )
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-6)


def test_adaptive_pooling_covers_eleven_with_six_overlapping_windows():
    x = np.add.outer(100 * np.arange(11.0), np.arange(11.0))[None, :, :, None]
    last = np.array([1, 3, 5, 7, 9, 10])
    pooled = jax.jit(adaptive_max_pool, static_argnums=1)(x, 6)
    np.testing.assert_array_equal(pooled[0, :, :, 0], np.add.outer(100 * last, last))


def test_the_impala_network_matches_a_plain_twin():
    text = "preset=nature network=impala network.impala=[4,16] network.spectral_norm=true"
    network, weights = pong_network(f"{text} network.hidden=[]")
    params = jax.device_get(weights.trained)
    stacks = np.random.default_rng(0).integers(256, size=(2, 4, 84, 84), dtype=np.uint8)

    def convolve(name, x):
        kernel, bias = params[name]["kernel"], params[name]["bias"]
        if "block" in name:
            kernel = kernel / np.linalg.norm(kernel.reshape(-1, len(bias)), 2)
        padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        return np.asarray(stock_convolution(padded, kernel, 1)) + bias

    x = stacks.transpose(0, 2, 3, 1).astype(np.float32) / 255
    for stage in ("stage_0", "stage_1"):
        x = np.asarray(nn.max_pool(convolve(stage, x), (3, 3), (2, 2), [(1, 1), (1, 1)]))
        for block in (f"{stage}_block_0", f"{stage}_block_1"):
            x = x + convolve(f"{block}_b", convolve(f"{block}_a", x.clip(0)).clip(0))
    expected = x.clip(0).reshape(2, -1) @ params["q"]["kernel"] + params["q"]["bias"]
    assert relative_error(q_function(network)(weights, stacks), expected) < 2e-3


def test_the_largest_singular_value_and_its_gradient():
    matrix = np.random.default_rng(0).normal(size=(30, 6)).astype(np.float32)
    left, values, right = np.linalg.svd(matrix)
    value, gradient = jax.jit(jax.value_and_grad(largest_singular_value))(matrix)
    assert value == pytest.approx(values[0], rel=1e-4)
    np.testing.assert_allclose(gradient, np.outer(left[:, 0], right[0]), atol=2e-3)


def test_noise_is_factorised_and_absent_without_a_key():
    """With f(x) = sign(x) sqrt|x|, the mean of f squared is sqrt(2 / pi)."""
    draws, x = 40_000, np.array([1.0, -2.0, 0.0, 2.0], np.float32)
    layer, rows = Dense(3, "uniform", noise_scale=0.5, noise_draws=draws), np.tile(x, (draws, 1))
    params = layer.init(jax.random.key(0), rows)
    noisy = jax.jit(lambda: layer.apply(params, rows, rngs={"randomness": jax.random.key(1)}))()
    plain = x @ params["params"]["kernel"] + params["params"]["bias"]
    np.testing.assert_allclose(layer.apply(params, rows)[0], plain, rtol=1e-5)
    np.testing.assert_allclose(noisy.mean(axis=0), plain, atol=0.015)
    square, sigma = np.sqrt(2 / np.pi), 0.5 / np.sqrt(4)
    np.testing.assert_allclose(
        noisy.var(axis=0), sigma**2 * (x @ x * square + 1) * square, rtol=0.04
    )


def test_an_lstm_carries_nothing_across_an_episodes_start():
    layer, random = Lstm(5, "uniform"), np.random.default_rng(0)
    x, other = random.normal(size=(2, 6, 3)).astype(np.float32)
    state, first = np.zeros((1, 10), np.float32), np.arange(6)[:, None] == 3
    params, run = layer.init(jax.random.key(0), x, state, first), jax.jit(layer.apply)
    other[2:] = x[2:]
    ours, theirs = run(params, x, state, first)[0], run(params, other, state + 1, first)[0]
    assert np.abs(ours[2] - theirs[2]).max() > 1e-3
    np.testing.assert_array_equal(ours[3:], theirs[3:])
