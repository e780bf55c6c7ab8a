"""Final scores beside published ones, with a panel for each environment."""

from collections.abc import Sequence

from dqn_cli.report.estimates import Estimate
from dqn_cli.report.figures import canvas
from dqn_cli.report.figures.canvas import Mark, Palette, Picture
from dqn_cli.report.groups import Result
from dqn_cli.report.published import published_scores, scores_to_compare
from dqn_cli.report.wording import paper_label, span


def draw_scores(results: Sequence[Result], palette: Palette) -> Picture:
    measures = {result.measure for result in results}
    envs = list(dict.fromkeys(result.group.env for result in results))
    with_papers = {score.env for score in published_scores(envs)}
    envs.sort(key=lambda env: env in with_papers)  # Panels in a row share their labels.
    columns = canvas.columns_for(len(envs))
    rows = [envs[start : start + columns] for start in range(0, len(envs), columns)]
    marks: dict[str, list[Mark]] = {}
    labels: list[list[str]] = []
    for row in rows:
        neighbours = [result for result in results if result.group.env in row]
        ours = {env: _our_marks(env, neighbours, palette, len(measures) > 1) for env in row}
        theirs = {env: _published_marks(env, neighbours) for env in row}
        marks |= {env: ours[env] + theirs[env] for env in row}
        in_order = [mark for side in (ours, theirs) for env in row for mark in side[env]]
        labels.append(list(dict.fromkeys(mark.label for mark in in_order)))
    width_in = {1: 3.6, 2: 2.3}.get(columns, 1.7)
    heights_in = [canvas.rows_height_in(names) for names in labels]
    figure, panels = canvas.grid(len(envs), columns, width_in, heights_in, gap_in=0.3)
    x_label = f"Final return\n({results[0].measure})" if len(measures) == 1 else "Final return"
    for index, (env, axes) in enumerate(zip(envs, panels, strict=True)):
        canvas.draw_marks(axes, marks[env], labels[index // columns], named=index % columns == 0)
        axes.set_title(canvas.wrap(env, int(13 * width_in)))
        if index >= len(envs) - columns:
            axes.set_xlabel(x_label)
    caption = (
        "A dot is the mean, a bar its 95% interval, and a tick one seed. "
        "A hollow dot is a single seed or an unfinished group."
    )
    if with_papers:
        caption += (
            " Diamonds are published scores. Most papers give their best checkpoint, where ours "
            "is the last."
        )
    return canvas.finish(figure, "Final scores", caption)


def _our_marks(
    env: str, neighbours: Sequence[Result], palette: Palette, name_measure: bool
) -> list[Mark]:
    def row_of(result: Result) -> tuple[object, ...]:
        return result.group.method, result.measure, result.group.finished

    marks = []
    for result in neighbours:
        group = result.group
        if group.env == env and result.mean:
            runs = [
                run for other in neighbours if row_of(other) == row_of(result) for run in other.runs
            ]
            parts = [str(result.measure)] if name_measure else []
            parts.append(f"{span([run.summary.steps for run in runs])} steps")
            parts += [] if group.finished else ["unfinished"]
            gap = "\n" if name_measure else " "
            label = f"{group.method}{gap}({', '.join(parts)})"
            hollow = len(result.runs) == 1 or not group.finished
            colour, points = palette[group.method], result.scores.tolist()
            marks.append(Mark(label, result.mean, colour, hollow=hollow, points=points))
    return marks


def _published_marks(env: str, neighbours: Sequence[Result]) -> list[Mark]:
    protocols = {r.measure.protocol for r in neighbours if r.measure and r.group.env == env}
    return [
        Mark(paper_label(one.paper), Estimate(one.score), canvas.GREY, marker="d")
        for one in scores_to_compare([env], protocols)
    ]
