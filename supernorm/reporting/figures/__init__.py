"""Draws an experiment's figure from its stored records."""

from collections.abc import Callable

from supernorm.errors import unknown
from supernorm.reporting.figures import circulants, curves, demo, depth, embeddings
from supernorm.reporting.figures.saving import files
from supernorm.reporting.figures.sheet import Sheet
from supernorm.reporting.results import Results

DRAWINGS: dict[str, Callable[[Results], Sheet]] = {
    "limits": embeddings.limits,
    "subgraphs": circulants.subgraphs,
    "learning-curves": curves.learning_curves,
    "depth": depth.depth,
    "embeddings": embeddings.embeddings,
    "ablation": curves.ablation,
    "scalings": circulants.scalings,
    "demo": demo.demo,
}


def render(results: Results) -> dict[str, bytes | str]:
    """The picture as `png` and `pdf`, and its numbers as `csv`. Equal records give equal bytes."""
    plan = results.plan
    if plan.experiment.draw not in DRAWINGS:
        raise unknown(f"`draw` for a figure in {plan.name}:", plan.experiment.draw, DRAWINGS)
    return files(DRAWINGS[plan.experiment.draw](results), plan)
