"""The answers to the report's three questions, and the advice, in sentences that follow from the records."""

from collections.abc import Iterable, Iterator

from supernorm.prose import counted
from supernorm.reporting import paper_agreement, ranking
from supernorm.reporting.across_experiments import Links, Summary
from supernorm.reporting.gains import NO_NODE_STEP, Gain, Setting, amount, effect, percent
from supernorm.reporting.grounds import MOLECULES, span
from supernorm.reporting.results import dataset_title
from supernorm.reporting.tables import listed

LARGELY, IN_PART = 0.75, 0.5  # shares of the cells that agree with the paper
MOST = 0.8  # a control that has this share of a gain explains it
DEEP = 16  # layers
FEWEST_CELLS = 10  # for a correlation worth quoting
NODE_STEP = "nodenorm-batchnorm"
MOLECULE_CONTROLS = {
    "degree": "the degree as the factor",
    "batchnorm-size": "BatchNorm given graph sizes",
}
OUTCOME_HEADINGS = {"ahead": "Better", "behind": "Worse", "unclear": "No clear difference"}
TOO_FEW = "Too few runs"


def reproduction(summary: Summary, links: Links) -> str:
    cells = [cell for _, cell in paper_agreement.papers_cells(summary.experiments)]
    seeds = [len(cell.records) for cell in cells if cell.records]
    agree, judged = paper_agreement.agreeing(cells)
    text = f"We ran {len(seeds)} of the paper's {len(cells)} test scores, {seeds.count(1)} with one seed."
    if not judged:
        return f"**Unknown.** {text}"
    answer = "Largely" if agree >= LARGELY * judged else "In part" if agree >= IN_PART * judged else "No"
    text += (
        f" Of {judged} with enough seeds to judge, {agree} {links.page('agree', 'agreement')} within the seeds' "
        "noise or one point."
    )
    large = [each for each in summary.datasets if len(each.matches) >= FEWEST_CELLS]
    found = sorted((r, _rests_on(each)) for each in large if (r := each.correlation) is not None)
    if len(found) > 1:
        low, high = (f"{r:.2f} ({title})".replace("-0", "−0") for r, title in (found[0], found[-1]))
        text += f" Datasets with {FEWEST_CELLS} or more scores correlate with the paper from {low} to {high}."
    return f"**{answer}.** {text}"


def _rests_on(dataset: paper_agreement.Agreement) -> str:
    single = sum(len(match.cell.records) == 1 for match in dataset.matches)
    return f"{dataset.title}, mostly single seeds" if 2 * single > len(dataset.matches) else dataset.title


def _datasets(settings: Iterable[Setting]) -> str:
    return listed(each.dataset for each in settings)


def _shares(settings: Iterable[Setting], control: str) -> list[float]:
    return [share for each in settings if (share := each.kept_by(control)) is not None]


def _deep(summary: Summary) -> list[Setting]:
    """The deep GCNs for node tasks in which NodeNorm + BatchNorm can be held against a clear gain."""
    return [
        each
        for each in summary.settings
        if not each.is_stand_in and each.key.layers >= DEEP and each.kept_by(NODE_STEP) is not None
    ]


def why_on_nodes(summary: Summary, links: Links) -> Iterator[str]:
    """Why the layer works in deep networks, as far as the controls tell."""
    deep = _deep(summary)
    shares, step = _shares(deep, NODE_STEP), "comes from a step that the paper never mentions"
    if shares and min(shares) >= MOST:
        yield f"**In deep GCNs on {_datasets(deep)}, the gain over BatchNorm {step}, not from the factor.**"
    elif shares and max(shares) >= MOST:
        yield f"**In some deep GCNs, the gain over BatchNorm {step}.**"
    yield (
        "On node and link tasks, the authors' code standardises each node (NodeNorm); *the paper's layer* "
        "does not."
    )
    if shares:
        yield f"NodeNorm + BatchNorm gets {links.page(span(shares, percent), 'gains')} of SuperNorm's gain."


def _gain_text(setting: Setting, gain: Gain) -> str:
    """As in `+1.0 points on Cora (unclear)`, or `(1 run)` where there is no interval. A clear gain has no remark."""
    text = f"{effect(gain.mean, setting.metric)} on {setting.dataset}"
    if gain.margin is None:
        return f"{text} ({counted(gain.runs, 'run')})"
    return f"{text} (unclear)" if gain.outcome == "unclear" else text


def _on_molecules(summary: Summary) -> list[Setting]:
    """In the paper's networks."""
    return [each for each in summary.settings if each.key.dataset in MOLECULES and not each.is_modern]


def _leads_over_degree(summary: Summary) -> list[tuple[Setting, Gain]]:
    """Where SuperNorm clearly beats the same layer with the degree as its factor."""
    leads = ((each, each.lead_over("degree")) for each in summary.settings)
    return [(each, lead) for each, lead in leads if lead and lead.outcome == "ahead"]


def why_on_graphs(summary: Summary, links: Links) -> Iterator[str]:
    counts = [values for name, values in summary.measured("triangles").items() if name in MOLECULES]
    if shares := [values["in_triangle"] / values["nodes"] for values in counts]:
        yield (
            "On molecules the factor only encodes the degree, except for "
            f"{links.page(span(shares, lambda share: f'{share:.1%}'), 'triangles')} of atoms in triangles."
        )
    parts = [
        f"{title} gets {links.page(span(shares, percent), 'gains')}"
        for control, title in MOLECULE_CONTROLS.items()
        if (shares := _shares(_on_molecules(summary), control))
    ]
    if parts:
        yield f"Of SuperNorm's gain in a 4-layer GCN, {', and '.join(parts)}."
    if better := [each for each, _ in _leads_over_degree(summary)]:
        yield f"The factor {links.page('clearly beats the degree', 'gains')} only on {_datasets(better)}."


def with_sum_pooling(summary: Summary, links: Links) -> Iterator[str]:
    summed = [
        _gain_text(each, each.supernorm)
        for each in _on_molecules(summary)
        if each.key.model == "gcn-sum" and each.supernorm
    ]
    if summed:
        yield f"With sum pooling, {links.page('the gain', 'gains')} is {listed(summed)}."


def beyond_the_degree(summary: Summary, links: Links) -> Iterator[str]:
    leads = [
        f"{effect(lead.mean, each.metric)} in {each.label()}" for each, lead in _leads_over_degree(summary)
    ]
    if leads:
        yield f"{links.page('Its lead', 'gains')} is {'; '.join(leads)}."


def caveat(summary: Summary) -> str:
    raised = sum(finding.is_raised for finding in summary.findings)
    changes = f"changed this rule, raising {counted(raised, 'verdict')}"
    if weak := sum(len(finding.weak) for finding in summary.findings):
        changes += f", and discarded {counted(weak, 'win')} over weak baselines"
    return f"After seeing results, we {changes}."


def _modern(summary: Summary) -> list[Setting]:
    return [each for each in summary.settings if each.results.plan.name == "modern"]


def _answer_on(gains: list[Gain], planned: int) -> str:
    outcomes = [gain.outcome for gain in gains]
    if "ahead" in outcomes and "behind" in outcomes:
        return "It helps some, and hurts others"
    if "ahead" in outcomes:
        return "Yes" if outcomes.count("ahead") == planned else "Sometimes"
    if "behind" in outcomes:
        return "No, and it can hurt"
    return "Too few runs to say" if all(gain.margin is None for gain in gains) else "No clear gain"


def _heading(gain: Gain) -> str:
    return TOO_FEW if gain.margin is None else OUTCOME_HEADINGS[gain.outcome]


def _survives_correction(setting: Setting) -> bool:
    """Whether the experiment's ranking, which applies Holm's correction, finds a difference from BatchNorm too."""
    batchnorm = setting.key._replace(norm="batchnorm")
    return any(
        arm.cell.key == batchnorm and arm.verdict in ("better", "worse")
        for _, arms in ranking.settings(setting.results)
        for arm in arms
    )


def _modern_gain(setting: Setting, gain: Gain, planned: list[Setting]) -> str:
    """The gain and, if it is clear, the gains of the arms that tell where it comes from."""
    place = setting.dataset
    if sum(other.key.dataset == setting.key.dataset for other in planned) > 1:
        place += f" with {setting.results.title('model', setting.key.model)}"
    text = f"{effect(gain.mean, setting.metric)} on {place}"
    if gain.margin is None:
        return f"{text} ({counted(gain.runs, 'run')})"
    remarks = []
    if gain.outcome != "unclear" and not _survives_correction(setting):
        remarks.append("unclear after Holm's correction")
    if (share := setting.kept_by("degree")) is not None:
        remarks.append(f"the degree gets {percent(share)}")
    without = setting.others.get(NO_NODE_STEP)
    if gain.outcome == "behind" and without and without.margin is not None:
        remarks.append(f"{amount(without.mean, setting.metric, '+')} without NodeNorm")
    return f"{text} ({'; '.join(remarks)})" if remarks else text


def good_networks(summary: Summary, links: Links) -> str:
    planned = _modern(summary)
    run = [(each, each.supernorm) for each in planned if each.supernorm]
    networks = links.page(counted(len(planned), "modern network"), "modern")
    if not run:
        return f"**Not run** on any of {networks}." if planned else "**Not run.**"
    answer = _answer_on([gain for _, gain in run], len(planned))
    against = links.page("Against BatchNorm", "gains")
    scope = (
        f"{against}, in {networks}"
        if len(run) == len(planned)
        else f"We ran {len(run)} of {networks}. {against}"
    )
    lines = [f"**{answer}.** {scope}:", ""]
    for heading in (*OUTCOME_HEADINGS.values(), TOO_FEW):
        if gains := [_modern_gain(each, gain, planned) for each, gain in run if _heading(gain) == heading]:
            lines.append(f"- {heading}: {listed(gains)}.")
    return "\n".join(lines)


def _molecule_advice(summary: Summary, links: Links) -> Iterator[str]:
    outcomes = {
        dataset_title(name): baseline.outcome
        for name, finding in summary.finding("best-on-graphs").by_dataset().items()
        for baseline in finding.by_baseline
        if baseline.against == "BatchNorm" and baseline.pooled
    }
    if ahead := [name for name, outcome in outcomes.items() if outcome == "ahead"]:
        beat = links.page("beat BatchNorm", "pooled")
        text = f"Try SuperNorm on molecules: it {beat} on {listed(ahead)}"
        if behind := [name for name, outcome in outcomes.items() if outcome == "behind"]:
            text += f", but lost on {listed(behind)}"
        if unclear := [name for name, outcome in outcomes.items() if outcome == "unclear"]:
            text += f" ({listed(unclear)}: unclear)"
        yield f"{text}."


def advice(summary: Summary, links: Links) -> Iterator[str]:
    """Only what the verdicts and the table of gains support."""
    yield from _molecule_advice(summary, links)
    if (shares := _shares(_deep(summary), NODE_STEP)) and min(shares) >= MOST:
        yield "For deep node-level GCNs, NodeNorm + BatchNorm suffices."
    with_skips = [each for each in summary.settings if each.key.model == "gcn-skip"]
    skips = [each.supernorm for each in with_skips if each.supernorm]
    if skips and all(gain.margin is not None for gain in skips):
        gained = "still gained" if any(gain.outcome == "ahead" for gain in skips) else "gained nothing clear"
        yield f"With skip connections, SuperNorm {links.page(gained, 'gains')} on {_datasets(with_skips)}."
    if any(each.supernorm and each.supernorm.margin is not None for each in _modern(summary)):
        yield "In tuned networks, keep BatchNorm unless `supernorm compare` shows a gain."
    else:
        yield "In tuned networks, first run `supernorm compare`."
