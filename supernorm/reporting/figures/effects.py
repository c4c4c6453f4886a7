"""Bars of SuperNorm's gain over BatchNorm, each above that of the best control."""

from collections.abc import Sequence

from supernorm.data import catalog
from supernorm.prose import counted
from supernorm.reporting.figures.sheet import LegendLine, Panel, Sheet
from supernorm.reporting.figures.styles import GREY, INK, NORMS, Style
from supernorm.reporting.gains import Gain, Setting, amount
from supernorm.runs.summary import metric_title
from supernorm.settings import lower_is_better

LOOKS = {
    "SuperNorm, as in the authors' code": Style(NORMS["supernorm"].color, "s", "none"),
    "the best control: a simpler layer, without the real factor": Style("#44AA99", "s", "none"),
}
ROW, FRAME = 0.42, 0.8  # inches for a setting, and around a panel
BAR = 0.38  # of a row


def effects(found: Sequence[Setting]) -> Sheet:
    """A panel for each kind of task and unit. The stand-in for link tasks is left to the table."""
    groups: dict[tuple[str, str], list[Setting]] = {}
    for setting in found:
        facts = catalog.facts(setting.results.spec(setting.key).dataset.name)
        if setting.supernorm and not setting.is_stand_in:
            title = "Modern networks" if setting.is_modern else f"{facts.task.capitalize()} tasks"
            label = "points of accuracy or ROC-AUC gained"
            if lower_is_better(setting.metric):
                title, label = f"{title}, regression", f"fall in {metric_title(setting.metric)}"
            groups.setdefault((title, label), []).append(setting)
    if not groups:
        sheet = Sheet(1, 1)
        sheet.panel("Gain over BatchNorm").say("no setting with a control was run")
        return sheet
    rows = [len(group) for group in groups.values()]
    sheet = Sheet(1, 1, (9, ROW * sum(rows) + FRAME * len(rows)))
    spots = sheet.grid[0].subgridspec(len(rows), 1, height_ratios=rows)
    for at, ((title, label), group) in enumerate(groups.items()):
        _bars(sheet.panel(title, label, spot=spots[at]), group)
    sheet.legend = {name: LegendLine(look) for name, look in LOOKS.items()}
    sheet.note(
        "Test scores. Each panel has its own scale. Lines are 95% intervals. The control is chosen on validation data."
    )
    return sheet


def _bars(panel: Panel, group: list[Setting]) -> None:
    axes, ends = panel.axes, [0.0]
    for row, setting in enumerate(group):
        gains = setting.supernorm, setting.best_control
        heights = (row - BAR / 2, row + BAR / 2) if setting.controls else (row, row)
        for gain, look, y in zip(gains, LOOKS.values(), heights, strict=True):
            if gain:
                ends += _bar(panel, setting, gain, look, y)
            elif setting.controls:
                axes.annotate(
                    "control not run",
                    (0, y),
                    (4, 0),
                    textcoords="offset points",
                    va="center",
                    size=8.5,
                    color=GREY,
                )
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_yticks(range(len(group)), [setting.label("\n") for setting in group])
    room = (max(ends) - min(ends)) or 1
    axes.set(ylim=(len(group) - 0.5, -0.5), xlim=(min(ends) - 0.01 * room, max(ends) + 0.72 * room))
    ticks = [
        tick for tick in axes.get_xticks() if min(ends) <= tick <= max(ends)
    ]  # the rest holds the labels
    axes.set_xticks(ticks)
    axes.spines["bottom"].set_bounds(min(ends), max(ends))
    axes.set_xlabel(axes.get_xlabel(), loc="left")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _bar(panel: Panel, setting: Setting, gain: Gain, look: Style, y: float) -> list[float]:
    """Returns the ends of its interval."""
    ends = [gain.mean - (gain.margin or 0), gain.mean + (gain.margin or 0)]
    panel.axes.barh(y, gain.mean, BAR * 0.94, color=look.color)
    panel.axes.plot(ends, [y, y], color=INK, linewidth=0.7)
    text = amount(gain.mean, setting.metric, "+")
    if gain is not setting.supernorm:
        text += f"  {gain.title}"
    if gain.margin is None:
        text += f" ({counted(gain.runs, 'run')})"
    panel.axes.annotate(text, (max(0, *ends), y), (4, 0), textcoords="offset points", va="center", size=8.5)
    panel.record(setting.name, f"gain of {gain.title}", None, gain.mean, None, gain.runs)
    return ends
