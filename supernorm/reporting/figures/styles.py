"""One look for each norm, the same in every figure. The colours are Okabe and Ito's, and Paul Tol's."""

from typing import Any, NamedTuple

from supernorm.planning.plan import Key, Plan


class Style(NamedTuple):
    color: str
    marker: str
    linestyle: Any = "-"
    hollow: bool = False
    faint: bool = False

    def keywords(self) -> dict[str, Any]:
        """For a matplotlib line. A marker's rim or core is white, to stand out from a noisy curve."""
        face, edge = ("white", self.color) if self.hollow else (self.color, "white")
        marker = {"marker": self.marker, "mfc": face, "mec": edge, "mew": 0.9 if self.hollow else 0.5}
        weight = (
            {"alpha": 0.4, "markersize": 4, "zorder": 1.5}
            if self.faint
            else {"markersize": 6.5 - self.hollow}
        )
        return {"color": self.color, "linestyle": self.linestyle, **marker, **weight}


NORMS = {
    "supernorm": Style("#D55E00", "o"),
    "batchnorm": Style("#0072B2", "s"),
    "none": Style("#000000", "X"),
    "pairnorm": Style("#009E73", "^"),
    "nodenorm": Style("#E69F00", "v"),
    "meannorm": Style("#CC79A7", "D"),
    "groupnorm": Style("#56B4E9", "P"),
    "graphnorm": Style("#332288", "<"),
    "exprenorm": Style("#999933", ">"),
    "unitynorm": Style("#882255", "*"),
}
# Figure 4 has these two among six norms, where the arms' usual colours would be lost.
NAMED_ARMS = {"as-written": Style("#000000", "d"), "nodenorm-batchnorm": Style("#117733", "p")}
ARMS = (Style("#44AA99", "d"), Style("#AA4499", "p"), Style("#777777", "H"), Style("#663333", "h"))
CLASSES = (Style("#004488", "o"), Style("#DDAA33", "^"), Style("#BB5566", "s"))
DASHES = ("-", (0, (4, 2)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)), (0, (4, 1, 1, 1, 1, 1)))
INK, GREY, FAINT, WARNING = "#222222", "#666666", "#DDDDDD", "#A50F15"


def style(plan: Plan, key: Key, variant: int = 0) -> Style:
    """An arm's look follows its order in the experiment. `variant` gives one norm's lines other dashes."""
    if key.norm in NORMS:
        look = NORMS[key.norm]
    elif key.norm in NAMED_ARMS:
        look = NAMED_ARMS[key.norm]
    else:
        others = dict.fromkeys(cell.norm for cell in plan.cells if cell.norm not in NORMS)
        lap, place = divmod(list(others).index(key.norm), len(ARMS))
        look = Style(ARMS[place].color, ARMS[(place + lap) % len(ARMS)].marker)
    return look._replace(linestyle=DASHES[variant % len(DASHES)], hollow=variant % 2 == 1)
