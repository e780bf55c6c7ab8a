import shutil
import struct
from pathlib import Path

import pytest
from helpers import TINY
from report_runs import write_events, write_run

from dqn_cli.records.curves import read_curves
from dqn_cli.report.analysis import analyse

MEAN = "eval/greedy/mean_return"
POINTS = [(100, {MEAN: 5}), (200, {MEAN: 7}), (300, {MEAN: 6}), (400, {MEAN: 9})]


def report(*folders):
    return analyse([Path(folder) for folder in folders], lambda *_: None)


def event_file(folder):
    (path,) = Path(folder).glob("events.*")
    return path


def flipped(data, bit):
    return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


def record_starts(data):
    offset = 0
    while offset < len(data):
        yield offset
        offset += 16 + struct.unpack_from("<Q", data, offset)[0]


def test_any_flipped_bit_costs_its_own_record_and_no_other():
    write_events(Path("log"), POINTS)
    path, truth = event_file("log"), {(step, values[MEAN]) for step, values in POINTS}
    data = path.read_bytes()
    for bit in range(0, 8 * len(data), 3):
        path.write_bytes(flipped(data, bit))
        curves = read_curves(Path("log"), ("eval/",))
        read = set(zip(curves[MEAN].steps, curves[MEAN].values, strict=True))
        assert read <= truth and len(read) >= 3
        assert len(curves.losses) == 1


def test_a_flipped_bit_is_named_everywhere_and_enters_no_mean(dqn):
    for seed in range(2):
        run = write_run(f"runs/{seed}", seed=seed, steps=400, score=9, scalars=POINTS)
    path = event_file(run)
    path.write_bytes(path.read_bytes().replace(struct.pack("<f", 7), struct.pack("<f", 28)))
    band = report("runs/0", run).curves[0].band
    assert (band.x.tolist(), band.value.tolist()) == ([100, 300, 400], [5, 6, 9])
    outcome = dqn("report runs format=json")
    for text in outcome.json["damage"][0], outcome.err, Path("runs/report/index.html").read_text():
        assert f"{path} fails its checksum" in text
    assert outcome.json["groups"][0]["notes"] == ["1 with damaged events"]


@pytest.mark.parametrize("padding", [0, 100])
def test_a_torn_end_is_damage_only_in_a_finished_run(padding):
    for status in "running", "finished":
        path = event_file(write_run(status, status=status, steps=400, scalars=POINTS))
        path.write_bytes(path.read_bytes()[:-9] + bytes(padding))
    assert report("running").damage == []
    assert "is cut short" in report("finished").damage[0]


def test_a_real_run_is_missed_wherever_its_events_are_cut(dqn):
    dqn(f"train {TINY} eval.every_steps=200 eval.episodes=2 log.every_steps=200 out=run")
    assert dqn("train resume=run schedule.total_steps=480").status == 0
    assert dqn("eval checkpoint=run episodes=3").status == 0
    assert report("run").damage == []
    first, last = sorted(Path("run").glob("events.*"))
    evaluation = event_file(*Path("run/eval").iterdir())
    # The summary cannot vouch for what an earlier file has after its last episode.
    for path, records in (first, slice(-6)), (last, slice(None)), (evaluation, slice(3, None)):
        data = path.read_bytes()
        for start in list(record_starts(data))[records]:
            path.write_bytes(data[:start])
            assert "cut short" in "".join(report("run").damage), (path, start)
        path.write_bytes(data)
    shutil.rmtree("run/eval")
    first.unlink()
    assert "missing" in report("run").damage[0]
