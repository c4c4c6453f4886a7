"""A table of text, and its Markdown, LaTeX and CSV forms."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "[": "{[}",
    "]": "{]}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≈": r"$\approx$",
    "≠": r"$\neq$",
    "↓": r"$\downarrow$",
    "†": r"$\dagger$",
}


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\|*`<]|(?<!\w)_|_(?!\w)|\](?=\())", r"\\\1", " ".join(text.splitlines()))


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(
        [
            f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value
            for value in row
        ]
        for row in rows
    )
    return output.getvalue()


@dataclass
class Table:
    """The first `labels` columns are words and the rest numbers. `data` replaces the text in the CSV."""

    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    notes: list[str] = field(default_factory=list)
    data: list[list[Any]] = field(default_factory=list)

    def markdown(self) -> str:
        cells = [[markdown_text(cell) for cell in row] for row in [self.header, *self.rows]]
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * (width - 1) + "-:"[at >= self.labels] for at, width in enumerate(widths)])
        lines = [
            " | ".join(
                cell.ljust(widths[at]) if at < self.labels else cell.rjust(widths[at])
                for at, cell in enumerate(row)
            )
            for row in cells
        ]
        notes = "".join(f"- {markdown_text(note)}\n" for note in self.notes)
        return "".join(f"| {line} |\n" for line in lines) + (f"\n{notes}" if notes else "")

    def latex(self, *caption: str) -> str:
        """The parts of the `caption` and the notes are joined as sentences."""
        parts = filter(None, map(str.strip, [*caption, *self.notes]))
        text = " ".join(part if part.endswith((".", "?", "!")) else f"{part}." for part in parts)
        header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in [self.header, *self.rows])
        lines = [
            r"% Needs \usepackage{booktabs} and \usepackage{adjustbox}.",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{latex_text(text)}}}",
            r"\begin{adjustbox}{max width=\textwidth}",
            rf"\begin{{tabular}}{{{'l' * self.labels}{'r' * (len(self.header) - self.labels)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            *(r"\end{tabular}", r"\end{adjustbox}", r"\end{table*}"),
        ]
        return "\n".join(lines) + "\n"

    def csv(self, shortened: str = "") -> str:
        """A table of shortened runs says so in a last column."""
        header, *rows = self.data or [self.header, *self.rows]
        return csv_text(
            [[*header, "shortened"], *([*row, shortened] for row in rows)] if shortened else [header, *rows]
        )
