"""`dqn eval`."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from dqn_cli.cli.terminal import StatusLine, stdout_reserved, table
from dqn_cli.experiments.eval_jobs import eval_job


def run(words: Sequence[str]) -> int:
    job = eval_job(words)
    # A mistake in the command has been reported by now, without a wait for JAX.
    from dqn_cli.training.scoring import score_checkpoints

    with stdout_reserved(), StatusLine() as line:
        results = score_checkpoints(
            job.checkpoints, job.config, job.out, job.video, job.record, line.show
        )
    if job.output.format == "json":
        print(json.dumps(results[0] if len(results) == 1 else results))
    else:
        print(_describe(results[0]) if len(results) == 1 else _describe_curve(results))
    notes = {"Video": str(job.video)} if job.video else {}
    notes |= {"Recording": str(job.record)} if job.record else {}
    logdir = os.path.commonpath([result["logdir"] for result in results]) or "."
    notes["Curves"] = shlex.join(["tensorboard", "--logdir", logdir])
    print(f"\n{table(notes)}", file=sys.stderr)
    return 0


def _describe(result: dict[str, Any]) -> str:
    returns = result["returns"]
    rows = {
        "Checkpoint": f"{result['checkpoint']} ({result['env']}, step {result['steps']:,})",
        "Protocol": f"{result['protocol']} (epsilon {result['epsilon']:g}), "
        f"{len(returns)} {'episode' if len(returns) == 1 else 'episodes'}",
        "Return": f"mean {result['mean_return']:.2f}, standard deviation "
        f"{result['std_return']:.2f}, from {min(returns):g} to {max(returns):g}",
        "Length": f"mean {fmean(result['lengths']):,.0f} steps",
    }
    if result["capped"]:
        rows["Length"] += f"; {result['capped']} cut short at the cap of {result['max_steps']:,}"
    if result["human_normalised"] is not None:
        rows["Human-normalised"] = f"{result['human_normalised']:.1%} (random play is 0%)"
    return table(rows)


def _describe_curve(results: list[dict[str, Any]]) -> str:
    rows = [["step", "mean", "std", "human-normalised", "capped", "protocol", "checkpoint"]]
    for result in results:
        human = result["human_normalised"]
        rows.append(
            [
                f"{result['steps']:,}",
                f"{result['mean_return']:.2f}",
                f"{result['std_return']:.2f}",
                "" if human is None else f"{human:.1%}",
                f"{result['capped'] or ''}",
                result["protocol"],
                result["checkpoint"],
            ]
        )
    *columns, paths = (column for column in zip(*rows, strict=True) if any(column[1:]))
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row) for row in zip(*aligned, paths, strict=True))
