"""`dqn eval`."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from dqn_cli.cli.terminal import StatusLine, columns, stdout_reserved, table
from dqn_cli.experiments.eval_jobs import eval_job
from dqn_cli.records.outputs import write_new_file


def run(words: Sequence[str]) -> int:
    job = eval_job(words)
    # A mistake in the command has been reported by now, without a wait for JAX.
    from dqn_cli.training.device import unused_gpu_note
    from dqn_cli.training.q_table import q_table_csv, q_table_rows
    from dqn_cli.training.scoring import score_checkpoints

    tabulate = job.output.q_table or bool(job.q_csv)
    with stdout_reserved(), StatusLine() as line:
        if note := unused_gpu_note():
            line.note(note)
        results = score_checkpoints(
            job.checkpoints, job.config, job.out, job.video, job.record, line.show, tabulate
        )
    if job.q_csv:
        write_new_file("q_csv", job.q_csv, q_table_csv(results[0]["q_table"]))
    if not job.output.q_table:
        results[0].pop("q_table", None)
    if job.output.format == "json":
        print(json.dumps(results[0] if len(results) == 1 else results))
    else:
        if job.output.q_table:
            print(_describe_q_table(q_table_rows(results[0]["q_table"])), end="\n\n")
        print(_describe(results[0]) if len(results) == 1 else _describe_curve(results))
    notes = {"Video": str(job.video)} if job.video else {}
    notes |= {"Recording": str(job.record)} if job.record else {}
    notes |= {"Q-table": str(job.q_csv)} if job.q_csv else {}
    logdir = os.path.commonpath([result["logdir"] for result in results]) or "."
    notes["Curves"] = shlex.join(["tensorboard", "--logdir", logdir])
    print(f"\n{table(notes)}", file=sys.stderr)
    return 0


def _describe_q_table(rows: list[list[Any]]) -> str:
    def text(cell: Any) -> str:
        return "-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)

    numeric = [True] * (len(rows[0]) - 1) + [False]
    return columns([[text(cell) for cell in row] for row in rows], numeric)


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
    if result["exact_return"] is not None:
        rows["Exact return"] = f"{result['exact_return']:.3f}, by the environment's own model"
    if result["optimal_return"] is not None:
        rows["Optimum"] = f"{result['optimal_return']:.3f}, for any policy under the same cap"
    if result["human_normalised"] is not None:
        rows["Human-normalised"] = f"{result['human_normalised']:.1%} (random play is 0%)"
    return table(rows)


def _describe_curve(results: list[dict[str, Any]]) -> str:
    scores = ["mean", "std", "exact", "optimum", "human-normalised"]
    rows = [["step", *scores, "capped", "protocol", "checkpoint"]]
    for result in results:
        human, exact = (
            result["human_normalised"],
            (result["exact_return"], result["optimal_return"]),
        )
        rows.append(
            [
                f"{result['steps']:,}",
                f"{result['mean_return']:.2f}",
                f"{result['std_return']:.2f}",
                *("" if value is None else f"{value:.3f}" for value in exact),
                "" if human is None else f"{human:.1%}",
                f"{result['capped'] or ''}",
                result["protocol"],
                result["checkpoint"],
            ]
        )
    *filled, paths = (column for column in zip(*rows, strict=True) if any(column[1:]))
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in filled]
    return "\n".join("  ".join(row) for row in zip(*aligned, paths, strict=True))
