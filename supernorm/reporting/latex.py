"""Sets a table in LaTeX, at 7 pt or more within the paper's text width."""

import collections
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence

TEXT_WIDTH = 506  # points, over both columns of ACM's proceedings format
SIZES = (9, 8, 7)
_GAP = 3  # points between two columns, at least

_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"${character}$" for character in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "\n": " ",
    "–": "--",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≈": r"$\approx$",
    "≠": r"$\neq$",
    "↓": r"$\downarrow$",
    "†": r"$\dagger$",
}

# A column's title from the top tier down. Neighbours that share an upper tier stand under one heading.
Heading = tuple[str, ...]


class Bold(str):
    pass


class Italic(str):
    pass


def latex_text(text: str) -> str:
    escaped = "".join(_ESCAPES.get(character, character) for character in text)
    font = {Bold: r"\fontseries{b}\selectfont ", Italic: r"\itshape "}.get(type(text))
    return f"{{{font}{escaped}}}" if font else escaped


def _ems(text: str) -> float:
    """The width in Computer Modern at 7 pt, which is wider than the paper's font."""
    return sum(
        0.37 if each in " .,:;'()[]fijlrt" else 0.92 if each.isupper() or each in "±≈≠+−×%&#<>@mw" else 0.57
        for each in text
    )


def _lines(title: str) -> list[str]:
    return textwrap.wrap(title, 10, break_long_words=False, break_on_hyphens=False) or [""]


def _widths(headings: Sequence[Heading], rows: Sequence[Sequence[str]]) -> list[float]:
    """Each column's, in ems. Columns under one upper heading share its width."""
    spans = collections.Counter(heading[:tier] for heading in headings for tier in range(1, len(heading)))
    widths = []
    for at, heading in enumerate(headings):
        own = map(_ems, [*_lines(heading[-1]), *(row[at] for row in rows if row)])
        shares = (_ems(heading[tier - 1]) / spans[heading[:tier]] for tier in range(1, len(heading)))
        widths.append(max([*own, *shares]))
    return widths


def _blocks(widths: list[float], labels: int, size: int, gap: int = _GAP) -> list[list[int]]:
    """The columns of each block that fits the page. Every block repeats the labels."""
    blocks = [list(range(labels))]
    for column in range(labels, len(widths)):
        needed = sum(widths[at] * size + gap for at in [*blocks[-1], column])
        if needed > TEXT_WIDTH and len(blocks[-1]) > labels:
            blocks.append(list(range(labels)))
        blocks[-1].append(column)
    return blocks


def _header(headings: Sequence[Heading]) -> Iterator[str]:
    depth = max(map(len, headings))
    tiers = [("",) * (depth - len(heading)) + heading for heading in headings]
    for tier in range(1, depth):
        cells, rules, start = [], "", 1
        for (*_, title), group in itertools.groupby(heading[:tier] for heading in tiers):
            span = len(list(group))
            cells.append(rf"\multicolumn{{{span}}}{{c}}{{{latex_text(title)}}}")
            if title:
                rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}"
            start += span
        yield " & ".join(cells) + rf" \\ {rules}"
    stacks = (r"\\".join(map(latex_text, _lines(heading[-1]))) for heading in tiers)
    yield " & ".join(rf"\shortstack{{{stack}}}" if r"\\" in stack else stack for stack in stacks) + r" \\"


def typeset(
    headings: Sequence[Heading],
    rows: Sequence[Sequence[str]],
    labels: int,
    caption: Sequence[str],
    reference: str,
) -> str:
    """A table that is too wide at 7 pt continues in a block below. An empty row is a rule.

    The first part of the `caption` stands above the table, and the others as notes below. Its label is `tab:reference`.
    """
    widths = _widths(headings, rows)
    size = next((size for size in SIZES if len(_blocks(widths, labels, size, 3 * _GAP)) == 1), SIZES[-1])
    size = min(size, SIZES[min(len(rows) // 24, len(SIZES) - 1)])  # a long table must fit the page's height
    title, *notes = [
        part if part.endswith((".", "?", "!")) else f"{part}." for part in map(str.strip, caption) if part
    ] or [""]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{latex_text(title)}}}",
        rf"\label{{tab:{re.sub('[^A-Za-z0-9]+', '-', reference)}}}",
        rf"\smallskip\fontsize{{{size}}}{{{size + 1.5}}}\selectfont",
    ]
    for block in _blocks(widths, labels, size):
        spare = (TEXT_WIDTH - sum(widths[at] * size for at in block)) / len(block)
        lines += [
            rf"\setlength{{\tabcolsep}}{{{min(6, max(_GAP, 0.9 * spare) / 2):.1f}pt}}",
            rf"\begin{{tabular}}{{@{{}}{'l' * labels}{'c' * (len(block) - labels)}@{{}}}}",
            *(r"\toprule", *_header([headings[at] for at in block]), r"\midrule"),
            *(
                " & ".join(latex_text(row[at]) for at in block) + r" \\" if row else r"\midrule"
                for row in rows
            ),
            *(r"\bottomrule", r"\end{tabular}\par\smallskip"),
        ]
    if notes:
        lines.append(rf"\parbox{{\textwidth}}{{{latex_text(' '.join(notes))}}}")
    return "\n".join([*lines, r"\end{table*}"]) + "\n"
