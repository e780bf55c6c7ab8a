"""Where the replay lives, and what the user is told about the hardware."""

import weakref
from pathlib import Path

import jax
import pytest
from helpers import TINY, assert_same_weights, plan, stop_after

from dqn_cli.errors import UsageError
from dqn_cli.replay import transfer
from dqn_cli.training import device
from dqn_cli.training import plan as planning
from dqn_cli.training.runner import Runner

GIB = 2**30
NARROW = "env=breakout env.num_envs=2 network.convolutions=[[4,12,12]] network.hidden=[8]"


@pytest.mark.parametrize(
    "text",
    [
        f"{NARROW} replay=prioritized replay.capacity=100 env.atari.max_frames=160",
        "env=Taxi-v4 preset=pqn env.num_envs=2 network.hidden=[8] replay.batch_size=4",
    ],
)
@pytest.mark.long
def test_a_replay_teaches_the_same_on_the_host_and_moves_at_a_resume(dqn, monkeypatch, text):
    monkeypatch.setattr(transfer, "PIECE_BYTES", 100_000)  # So that the replay takes many blocks.
    train = f"train {text} schedule.total_steps=400 eval.every_steps=0 checkpoint.every_steps=0"
    assert dqn(f"{train} out=whole").status == 0
    stop_after(monkeypatch, 150)
    assert dqn(f"{train} replay.placement=host out=run").status == 143
    stop_after(monkeypatch, 250)
    assert dqn("train resume=run replay.placement=device").status == 143
    assert dqn("train resume=run replay.placement=host").status == 0
    assert_same_weights("run", "whole")


def test_frames_on_the_host_take_no_memory_on_the_device_and_none_after_the_run():
    runner = Runner(plan(f"{NARROW} replay.capacity=10_000 replay.placement=host"))
    memory = runner.state.memory
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(memory)) < 20 * 10_000
    frames = weakref.ref(memory.storage.rows.frame.image.buffer.array)
    runner.close()
    assert frames() is None


@pytest.fixture
def small_gpu(monkeypatch):
    monkeypatch.setattr(planning, "accelerated", lambda: True)
    monkeypatch.setattr(planning, "device_limit_bytes", lambda: 4 * GIB)
    monkeypatch.setattr(planning, "host_limit_bytes", lambda: 16 * GIB)


@pytest.mark.parametrize(("capacity", "on_host"), [(100_000, False), (1_000_000, True)])
def test_the_replay_goes_to_the_host_only_if_it_must(small_gpu, capacity, on_host):
    planned = plan(f"env=pong replay.capacity={capacity}")
    planned.check_memory()
    assert planned.replay_on_host == on_host
    assert planned.host_bytes == pytest.approx(on_host * capacity * 84 * 84, rel=0.001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("replay.capacity=3e6", "this machine has 16.0 GiB. Pass replay.capacity="),
        ("replay.capacity=1e6 replay.placement=device", "has 4.0 GiB. Pass replay.capacity="),
        ("network.hidden=[20000,20000]", "has 4.0 GiB. Use a smaller network"),
    ],
)
def test_what_fits_nowhere_is_refused(small_gpu, text, message):
    with pytest.raises(UsageError, match=message):
        plan(f"env=pong {text}").check_memory()


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="JAX can use this machine's GPU")
def test_a_gpu_that_jax_cannot_use_is_pointed_out(dqn, monkeypatch):
    monkeypatch.setattr(device, "NVIDIA_DRIVER", Path("nvidiactl"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert device.unused_gpu_note() is None
    Path("nvidiactl").touch()
    assert "jax[cuda13]" in dqn(f"train {TINY} out=run").err
    assert "jax[cuda13]" in dqn("eval checkpoint=run episodes=1").err
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert device.unused_gpu_note() is None
