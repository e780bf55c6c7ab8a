"""The figures that sum up several environments, in the forms of Agarwal et al. 2021."""

from dqn_cli.report.comparisons import METRICS, Comparison
from dqn_cli.report.figures import canvas
from dqn_cli.report.figures.canvas import Mark, Palette, Picture
from dqn_cli.report.wording import paper_label, printable, span

INTERVALS = "Intervals are 95% stratified bootstraps, to which a single seed adds no width."


def draw_aggregates(comparison: Comparison, palette: Palette) -> Picture:
    ours = {f"{one.method} ({span(one.steps)} steps)": one for one in comparison.aggregates}
    theirs = {paper_label(paper): metrics for paper, metrics in comparison.published.items()}
    labels, names = [*ours, *theirs], list(comparison.aggregates[0].metrics)
    heights_in = [canvas.rows_height_in(labels)]
    figure, panels = canvas.grid(len(names), len(names), 1.35, heights_in, gap_in=0.25)
    for name, axes in zip(names, panels, strict=True):
        marks = [
            Mark(label, one.metrics[name], palette[one.method], hollow=min(one.seeds) == 1)
            for label, one in ours.items()
        ]
        marks += [Mark(label, one[name], canvas.GREY, marker="d") for label, one in theirs.items()]
        canvas.draw_marks(axes, marks, labels, named=axes is panels[0])
        axes.set_title(METRICS[name])
    x_label = f"Human-normalised score ({_scope(comparison)})"
    figure.text(0.5, -0.28 / heights_in[0], x_label, ha="center", va="top")
    caption = (
        "0 is random play and 1 is the human tester. IQM is the mean of the middle half of runs."
    )
    if "atari5" in names:
        caption += " Atari-5 predicts the median over all 57 games from five of them."
    if theirs:
        caption += " Diamonds are from published scores on the same games, one number for each."
    return canvas.finish(figure, "Scores over games", f"{caption} {_caveats(comparison)}")


def draw_profiles(comparison: Comparison, palette: Palette) -> Picture:
    figure, (axes,) = canvas.grid(1, 1, 4.2, [2.6])
    entries = {
        one.method: canvas.draw_band(axes, one.profile, palette[one.method])
        for one in comparison.aggregates
    }
    axes.set_xlabel("Human-normalised score τ")
    axes.set_ylabel("Share of runs that score above τ")
    axes.set_title(_scope(comparison))
    axes.set_ylim(0, 1.02)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
    axes.margins(x=0)
    axes.grid()
    canvas.add_legend(figure, entries)
    caption = f"A higher curve is better. {_caveats(comparison)}"
    return canvas.finish(figure, "Performance profiles", caption)


def draw_improvement(comparison: Comparison, palette: Palette) -> Picture:
    marks = [
        Mark(f"{one.method}\nover {one.over}", one.probability, palette[one.method])
        for one in comparison.improvements
    ]
    marks = [mark._replace(hollow=mark.estimate.low is None) for mark in marks]
    labels = [mark.label for mark in marks]
    figure, (axes,) = canvas.grid(1, 1, 3.2, [canvas.rows_height_in(labels)])
    canvas.draw_marks(axes, marks, labels, named=True)
    axes.axvline(0.5, color=canvas.GREY, linewidth=0.8, linestyle="--", zorder=1)
    axes.set_xlim(-0.02, 1.02)
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1])
    axes.set_xlabel("Probability of improvement")
    axes.set_title(_scope(comparison))
    caption = (
        "The chance that a run of the first method beats a run of the second, on an environment "
        f"drawn at random. It says nothing of the margin. {_caveats(comparison)}"
    )
    return canvas.finish(figure, "Probability of improvement", caption)


def _caveats(comparison: Comparison) -> str:
    if comparison.notes(*comparison.results):
        return f"{INTERVALS} See the notes in the table."
    return INTERVALS


def _scope(comparison: Comparison) -> str:
    noun = "games" if comparison.aggregates else "environments"
    return printable(f"{len(comparison.envs)} {noun}; {comparison.measure}")
