"""The evidence for each claim in sentences. Every number, and every word that depends on one, comes from the records.

A function yields first the sentences for the README, and then further ones for the report.
"""

import statistics
from collections.abc import Callable, Iterator, Sequence

from supernorm.planning.plan import Key
from supernorm.reporting.across_experiments import Links, Summary
from supernorm.reporting.claims import mean_gain, repeated, settings_won
from supernorm.reporting.gains import amount, effect
from supernorm.reporting.measured import BACKENDS
from supernorm.reporting.places import places
from supernorm.reporting.results import dataset_title
from supernorm.reporting.tables import listed
from supernorm.settings import lower_is_better

MOLECULES = ("ogbg-moltoxcast", "ogbg-molhiv", "zinc")
DEEP_ARMS = {
    "supernorm": "authors' code",
    "as-written": "paper's layer",
    "batchnorm": "BatchNorm",
    "nodenorm-batchnorm": "NodeNorm + BatchNorm",
}
PLAIN_ARMS = {"supernorm": "SuperNorm", "batchnorm": "BatchNorm"}
NOT_RUN = "Not run."


def span(values: Sequence[float], show: Callable[[float], str] = str) -> str:
    """`1 to 3`, or one value where the ends look alike."""
    return " to ".join(dict.fromkeys((show(min(values)), show(max(values)))))


def _scores(summary: Summary, experiment: str, setting: tuple[str, str, int], arms: dict[str, str]) -> str:
    scores = {title: summary.score(experiment, Key(*setting, norm)) for norm, title in arms.items()}
    if set(scores.values()) == {"not run"}:
        return "not run"
    return ", ".join(f"{title} {score}" for title, score in scores.items())


def _beyond_1wl(summary: Summary, links: Links) -> Iterator[str]:
    counts, networks = summary.measured("expressivity"), summary.measured("random-gin")

    pairs = {name: counts[name] for name in ("brec", "sr25", "exp") if name in counts}
    parts = [
        f"{span(networks[name]['told_apart']['released'])} of {values['pairs']:,} ({dataset_title(name)})"
        for name, values in pairs.items()
        if name in networks and not values["told_apart"]["plain"]
    ]
    if parts:
        where = links.page("untrained network", "random-gin")
        yield f"Of graph pairs that 1-WL confuses, an {where} separates {listed(parts)}."
    for name, values in pairs.items():
        yield (
            f"Of {values['pairs']:,} graph pairs in {dataset_title(name)}, 1-WL "
            f"{links.page('separates', 'expressivity')} {values['told_apart']['plain']:,}, and "
            f"{values['told_apart']['released']:,} once it starts from the factors."
        )
    yield "Nothing was trained." if pairs else NOT_RUN
    if imdb := summary.measured("triangles").get("imdb-binary"):
        verdict = "is no evidence" if imdb["wl_classes"] == imdb["graph_classes"] else "says little"
        yield (
            f"IMDB-BINARY {verdict}: 1-WL {links.page('separates', 'triangles')} {imdb['wl_classes']} of its "
            f"{imdb['graph_classes']} different graphs."
        )


def _over_smoothing(summary: Summary, links: Links) -> Iterator[str]:
    for dataset, model, layers in (
        *((name, "gcn", depth) for name in ("cora", "pubmed") for depth in (16, 32)),
        *(("cora", "gcn-skip", depth) for depth in (16, 32)),
    ):
        where, arms = f"{layers}-layer accuracy on {dataset_title(dataset)}", DEEP_ARMS
        if model == "gcn-skip":
            where, arms = f"{where} with an initial skip", PLAIN_ARMS
        scores = _scores(summary, "depth-controls", (dataset, model, layers), arms)
        yield f"{links.page(where, 'depth-controls')}: {scores}."


def _graph_tasks(summary: Summary, links: Links) -> Iterator[str]:
    gains = []
    for dataset, finding in summary.finding("best-on-graphs").by_dataset().items():
        own = [each for each in finding.comparisons if each.other.norm == "batchnorm"]
        if (gain := mean_gain(own)) is None:
            continue
        gains.append(f"{effect(gain, own[0].metric)} on {dataset_title(dataset)}")
        firmer = mean_gain(repeated(own))
        # Say so where single seeds turn the gain round, or more than double it.
        if firmer is not None and gain != 0 and firmer / gain < 0.5:
            sign = "" if lower_is_better(own[0].metric) else "+"
            gains[-1] += f" ({amount(firmer, own[0].metric, sign)} without single seeds)"
    yield f"{links.page('Mean gain', 'pooled')} over BatchNorm: {', '.join(gains)}." if gains else NOT_RUN
    arms = {
        **PLAIN_ARMS,
        "batchnorm-size": "BatchNorm with the graph's size as an input",
        "degree": "the degree as the factor",
        "as-written": "the paper's layer",
    }
    for dataset, metric in (("zinc", "MAE"), ("ogbg-moltoxcast", "ROC-AUC")):
        plain = _scores(summary, "molecule-controls", (dataset, "gcn", 4), arms)
        summed = _scores(summary, "molecule-controls", (dataset, "gcn-sum", 4), PLAIN_ARMS)
        where = links.page(f"{metric} of a 4-layer GCN on {dataset_title(dataset)}", "molecule-controls")
        yield f"{where}: {plain}. With sum pooling: {summed}."


def _node_tasks(summary: Summary, links: Links) -> Iterator[str]:
    found = places([summary.by_name["table3"]] if "table3" in summary.by_name else [])
    leads: dict[str, list[float]] = {"at 4 layers": [], "deeper": []}
    for place in (each for each in found if each.key.dataset == "pubmed"):
        leads["at 4 layers" if place.key.layers == 4 else "deeper"].append(place.lead)
    parts = [
        f"{span(values, lambda lead: amount(lead, 'accuracy', '+'))} points {where}"
        for where, values in leads.items()
        if values
    ]
    if not parts:
        yield "Table 3 was not run on Pubmed."
        return
    where = links.page("Gain over the paper's best baseline", "table3")
    yield f"{where} on Pubmed: {', '.join(parts)}."
    yield "The deep settings are those of over-smoothing. Its controls were run with GCN alone."


def _link_tasks(summary: Summary, links: Links) -> Iterator[str]:
    own = [each for each in summary.finding("best-on-links").comparisons if each.other.norm == "batchnorm"]
    stand_in = {at: _scores(summary, "coauthor", ("coauthor-cs", "gcn", at), DEEP_ARMS) for at in (4, 16)}
    has_stand_in = set(stand_in.values()) != {"not run"}
    if (gain := mean_gain(own)) is not None:
        yield f"{links.page('Mean gain', 'pooled')} over BatchNorm: {effect(gain, own[0].metric)}."
    else:
        yield f"We ran only {links.page('a substitute', 'coauthor')} dataset." if has_stand_in else NOT_RUN
    if has_stand_in:
        yield from (f"Hits@50 on that dataset at {at} layers: {scores}." for at, scores in stand_in.items())


def _both_parts(summary: Summary, links: Links) -> Iterator[str]:
    setting = "ogbg-moltoxcast", "gcn", 4
    arms = {
        "batchnorm": "BatchNorm",
        "no-enhancement": "calibration alone",
        "no-calibration": "enhancement alone",
        "supernorm": "both",
    }
    text = (
        f"{links.page('ROC-AUC on ogbg-moltoxcast', 'figure6')}: {_scores(summary, 'figure6', setting, arms)}"
    )
    cells = [summary.cell("figure6", Key(*setting, norm)) for norm in list(arms)[1:]]
    means = [statistics.fmean(cell.values("test")) for cell in cells if cell]
    if len(means) == len(cells) and means[-1] <= max(means[:-1]):
        text += ": no added gain"
    yield f"{text}."


def _steadier_training(summary: Summary, links: Links) -> Iterator[str]:
    comparisons = summary.finding("steadier-training").comparisons
    won, run = settings_won([each for each in comparisons if each.other.norm == "batchnorm"])
    where = links.page(f"{won} of {run} settings", "pooled")
    yield f"The validation score wobbles less than BatchNorm's in {where}." if run else NOT_RUN


def _overhead(summary: Summary, links: Links) -> Iterator[str]:
    overheads = summary.finding("small-overhead").overheads
    if not overheads:
        yield NOT_RUN
        return
    ratios = {each.backend: f"{each.ratio:.2f}" for each in overheads}
    parts = [f"{title} {ratios.get(backend, 'not run')}" for backend, title in BACKENDS.items()]
    where = links.page("Training time", "table6")
    yield f"{where}, relative to BatchNorm's: {', '.join(parts)}, paper (GPU) {overheads[0].paper:.2f}."
    yield "On a GPU, the table times the `torch` backend."


def _unique_factor(summary: Summary, links: Links) -> Iterator[str]:
    values = summary.measured("expressivity").get("neighbourhoods")
    if not values:
        yield NOT_RUN
        return
    factors = links.page(f"{values['factors']['released']:,} distinct factors", "expressivity")
    yield f"{values['neighbourhoods']:,} small neighbourhoods have {factors}."
    yield f"With the paper's formula they have {values['factors']['paper']:,}."


def weak_baselines(summary: Summary, claim: str) -> Iterator[str]:
    settings: dict[str, dict[str, None]] = {}
    for each in summary.finding(claim).weak + summary.finding(claim, as_written=True).weak:
        title, key = each.results.title, each.other
        baseline = f"{title('norm', key.norm)} on {title('dataset', key.dataset)} in {each.results.name}"
        settings.setdefault(baseline, {})[f"{title('model', key.model)} at {key.layers} layers"] = None
    if named := [f"{baseline} ({', '.join(where)})" for baseline, where in settings.items()]:
        yield f"Wins that do not count, since our baseline is far worse than the paper's: {listed(named)}."


GROUNDS: dict[str, Callable[[Summary, Links], Iterator[str]]] = {
    "less-over-smoothing": _over_smoothing,
    "best-on-nodes": _node_tasks,
    "best-on-links": _link_tasks,
    "best-on-graphs": _graph_tasks,
    "beyond-1wl": _beyond_1wl,
    "unique-factor": _unique_factor,
    "both-parts-help": _both_parts,
    "steadier-training": _steadier_training,
    "small-overhead": _overhead,
}
