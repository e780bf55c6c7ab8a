"""What a run's event files have lost, by their checksums and by what its summary says they hold."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dqn_cli.records.curves import Curves, Loss
from dqn_cli.report.summary import RETURN, SPEED, Summary


class Damage(NamedTuple):
    text: str
    steps: tuple[float, ...] = ()  # Where the run's curves have holes.


def training_damage(folder: Path, curves: Curves, summary: Summary) -> list[Damage]:
    finished = summary.status == "finished"
    # A run that is killed, or still going, ends in the middle of a record.
    found = [_lost(loss) for loss in curves.losses if finished or not loss.torn]
    if finished and not found and (lack := next(_lacking(curves, summary), None)):
        ends = [*(resume.steps for resume in summary.resumes), summary.steps]
        text = f"{folder} has finished, but an event file is cut short or missing: {lack}"
        found.append(Damage(text, tuple(end - 0.5 for end in ends)))
    return found


def evaluation_damage(folder: Path, curves: Curves, episodes: int) -> list[Damage]:
    """`episodes` is the sum over the evaluations whose means were read."""
    found = [Damage(_lost(loss).text) for loss in curves.losses]
    returns = sum(len(curve.steps) for tag, curve in curves.items() if tag.endswith("/return"))
    if not found and returns != episodes:
        found.append(Damage(f"{folder} has an event file that is cut short within an evaluation"))
    return found


def _lost(loss: Loss) -> Damage:
    fault = "is cut short" if loss.torn else "fails its checksum"
    text = f"{loss.path} {fault} at byte {loss.offset:,}, after step {loss.after_step:,}"
    return Damage(text, (loss.after_step + 0.5,))


def _lacking(curves: Curves, summary: Summary) -> Iterator[str]:
    """A file that is cut between two records looks whole."""
    if not summary.checkpoint_steps:  # Saving is what puts the events on disk.
        return
    logged = len(curves[RETURN].steps) if RETURN in curves else 0
    if logged < summary.episodes:
        yield f"{logged:,} of its {summary.episodes:,} episodes are there"
    resumed_at_end = any(resume.steps == summary.steps for resume in summary.resumes)
    if not resumed_at_end and not (SPEED in curves and summary.steps in curves[SPEED].steps):
        yield f"the metrics of its last step, {summary.steps:,}, are not there"
    if last := summary.eval:
        means = curves.get(f"eval/{last.protocol}/mean_return")
        if not (means and last.steps in means.steps):
            yield f"its evaluation at step {last.steps:,} is not there"
