"""Verdicts, gains and sentences, from records whose answers are worked out by hand."""

import csv
import itertools
import re
from datetime import timedelta

import pytest

from supernorm.analysis.pooled import CHOSEN_AT
from supernorm.config.experiment_plans import plans_for
from supernorm.config.hydra_setup import configs
from supernorm.reporting import answers
from supernorm.reporting.across_experiments import Links, Summary
from supernorm.reporting.claims import wobble
from supernorm.reporting.evidence import pooled_table
from supernorm.reporting.figures.effects import effects
from supernorm.reporting.gains import gains_table
from supernorm.reporting.grounds import GROUNDS, weak_baselines
from supernorm.reporting.places import lowest_places, places
from supernorm.reporting.results import Results
from supernorm.reporting.wording import REPORT_ONLY, readme_findings
from supernorm.runs.records import Measurement
from supernorm.runs.store import Store
from tests.reporting.test_scores import fill, timed

NAMES = (
    "table1 table2 table3 table4 table6 figure6 coauthor depth-controls molecule-controls modern expressivity"
)


@pytest.fixture(scope="module")
def plans():
    with configs():
        return {plan.name: plan for plan in plans_for(NAMES.split())}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def summary_of(plans, store, *names):
    return Summary([Results(plans[name], store) for name in names])


def plain(text):
    return re.sub(r"\[(.*?)\]\(.*?\)", r"\1", text).replace("**", "")


def grounds(summary, claim):
    return plain(" ".join(GROUNDS[claim](summary, Links(summary))))


def said(sentences, summary):
    return plain(" ".join(sentences(summary, Links(summary))))


def around(mean):
    return [mean - 0.01, mean, mean + 0.01]


def test_a_claim_counts_its_comparisons_with_lower_errors_as_better(plans, store):
    arms = {
        "supernorm": [0.50, 0.51, 0.52],
        "batchnorm": [0.60, 0.61, 0.62],
        "none": [0.49, 0.52, 0.55],
        "graphnorm": [0.40, 0.41, 0.42],
        "unitynorm": [0.1, 0.1],
    }
    for norm, errors in arms.items():
        fill(store, plans["table2"], ("zinc", "gcn", 4, norm), errors)
    finding = summary_of(plans, store, "table2", "table4").finding("best-on-graphs")
    assert {each.against: each.pooled and each.pooled.chance for each in finding.by_baseline} == {
        "NoNorm": pytest.approx(5.5 / 9),
        "GraphNorm": 0,
        "UnityNorm": 0,
        "ExpreNorm": None,
        "BatchNorm": 1,
    }
    assert {c.against: outcome for c, _, outcome in finding.judged} == {
        "NoNorm": "unclear",
        "GraphNorm": "behind",
        "BatchNorm": "ahead",
    }
    assert (finding.verdict, finding.earlier_verdict, len(finding.comparisons)) == (
        "unclear",
        "mixed",
        (27 + 2) * 5,
    )


def test_one_seed_in_many_settings_decides_a_claim_and_later_runs_are_shown_apart(plans, store):
    before, after = CHOSEN_AT - timedelta(seconds=1), CHOSEN_AT
    for model, layers in itertools.product(("gcn", "gat", "gin"), (4, 16, 32)):
        at = after if layers == 32 else before
        fill(store, plans["table2"], ("zinc", model, layers, "supernorm"), [0.4], written_at=at)
        fill(store, plans["table2"], ("zinc", model, layers, "batchnorm"), [0.5], written_at=at)
    fill(
        store,
        plans["table2"],
        ("ogbg-molhiv", "gcn", 4, "batchnorm"),
        [None],
        status="diverged",
        written_at=before,
    )
    fill(store, plans["table2"], ("ogbg-molhiv", "gcn", 4, "supernorm"), [0.1], written_at=after)
    finding = summary_of(plans, store, "table2", "table4").finding("best-on-graphs")
    assert (finding.verdict, finding.earlier_verdict) == ("partly supported", "not run")
    assert finding.is_raised
    assert {name: own.verdict for name, own in finding.by_dataset().items()} == {
        "ogbg-moltoxcast": "not run",
        "ogbg-molhiv": "unclear",
        "zinc": "partly supported",
    }
    rows = csv.DictReader(pooled_table([finding]).csv().splitlines())
    assert {
        row["part"] or row["by"]: int(row["settings"]) for row in rows if row["against"] == "BatchNorm"
    } == {
        **{"all": 10, "later runs": 3, "ogbg-molhiv": 1, "ogbg-moltoxcast": 0, "ZINC": 9},
        **{"l = 4": 4, "l = 16": 3, "l = 32": 3},
    }


def test_wobble_by_hand():
    assert wobble([0.5, 0.7, 0.6]) == pytest.approx(0.15)
    assert wobble([0.5] * 100 + [0.9]) == 0
    assert wobble([0.5]) is None


@pytest.mark.parametrize(("control", "is_explained"), [(0.75, True), (0.45, False)])
def test_the_deep_gain_is_put_down_to_the_node_step_only_if_its_control_has_it(
    plans, store, control, is_explained
):
    scores = {"batchnorm": 0.4, "supernorm": 0.7, "as-written": 0.3, "nodenorm-batchnorm": control}
    for layers, (norm, score) in itertools.product((16, 32), scores.items()):
        fill(store, plans["depth-controls"], ("pubmed", "gcn", layers, norm), around(score))
    summary = summary_of(plans, store, "depth-controls")
    reasons = said(answers.why_on_nodes, summary)
    assert f"gets {'117%' if is_explained else '17%'} of SuperNorm's gain" in reasons
    assert reasons.startswith("In deep GCNs on Pubmed, the gain") == is_explained
    assert ("NodeNorm + BatchNorm suffices" in said(answers.advice, summary)) == is_explained
    assert summary.finding("less-over-smoothing").verdict == ("contradicted" if is_explained else "supported")
    assert summary.finding("less-over-smoothing", as_written=True).verdict == "contradicted"
    assert "on Cora: not run." in (text := grounds(summary, "less-over-smoothing"))
    assert "on Pubmed: authors' code 70.0, paper's layer 30.0, BatchNorm 40.0" in text


def test_the_best_control_is_chosen_on_validation_data(plans, store):
    errors = {
        "batchnorm": (0.6, 0.6),
        "supernorm": (0.5, 0.5),
        "degree": (0.5, 0.9),
        "batchnorm-size": (0.55, 0.1),
    }
    for norm, (test, valid) in errors.items():
        fill(store, plans["molecule-controls"], ("zinc", "gcn", 4, norm), around(test), valid=valid)
    summary = summary_of(plans, store, "molecule-controls")
    assert [(point.quantity, point.y) for point in effects(summary.settings).points] == [
        ("gain of SuperNorm", pytest.approx(0.1)),
        ("gain of BatchNorm + size input", pytest.approx(0.05)),
    ]
    assert "as the factor gets 100%, and BatchNorm given graph sizes gets 50%" in said(
        answers.why_on_graphs, summary
    )


@pytest.mark.parametrize(
    ("errors", "is_ahead"), [(around(0.58), True), ([0.5, 0.58, 0.66], False), ([0.58], False)]
)
def test_the_factor_beats_the_degree_only_by_a_clear_lead(plans, store, errors, is_ahead):
    for norm, scores in {"batchnorm": around(0.6), "supernorm": around(0.5), "degree": errors}.items():
        fill(store, plans["molecule-controls"], ("zinc", "gcn", 4, norm), scores)
    summary = summary_of(plans, store, "molecule-controls")
    assert ("0.080 lower MAE in ZINC" in said(answers.beyond_the_degree, summary)) == is_ahead
    reasons = said(answers.why_on_graphs, summary)
    assert ("as the factor gets 20%" in reasons) == (len(errors) > 1)
    assert ("clearly beats the degree only on ZINC." in reasons) == is_ahead


def test_a_mean_gain_that_single_seeds_turn_round_is_given_both_ways(plans, store):
    for layers, ours, theirs in ((4, around(0.77), around(0.76)), (16, [0.70], [0.75])):
        fill(store, plans["table2"], ("ogbg-molhiv", "gcn", layers, "supernorm"), ours)
        fill(store, plans["table2"], ("ogbg-molhiv", "gcn", layers, "batchnorm"), theirs)
    text = grounds(summary_of(plans, store, "table2"), "best-on-graphs")
    assert "−2.0 points on ogbg-molhiv (+1.0 without single seeds)" in text


@pytest.mark.parametrize(
    ("error", "gain"),
    [(1.4, "0.400 lower MAE on ZINC (0.100 without single seeds)."), (0.9, "0.150 lower MAE on ZINC.")],
)
def test_a_mean_gain_that_single_seeds_double_is_given_both_ways(plans, store, error, gain):
    for layers, ours, theirs in ((4, around(0.4), around(0.5)), (32, [0.7], [error])):
        fill(store, plans["table2"], ("zinc", "gin", layers, "supernorm"), ours)
        fill(store, plans["table2"], ("zinc", "gin", layers, "batchnorm"), theirs)
    assert gain in grounds(summary_of(plans, store, "table2"), "best-on-graphs")


@pytest.mark.parametrize(
    ("scores", "answer", "advice"),
    [
        ([], "Not run on any of 5", "first run"),
        ([0.9], "Too few runs to say. We ran 1 of 5", "first run"),
        # The splits differ far more than the norms, so only a paired test sees this gain.
        ([0.52, 0.721, 0.919], "- Better: +2.0 points on Minesweeper.", "keep BatchNorm"),
        ([0.48, 0.679, 0.881], "No, and it can hurt.", "keep BatchNorm"),
        ([0.48, 0.679, 0.881], "- Worse: −2.0 points on Minesweeper.", "keep BatchNorm"),
        ([0.6], "- Too few runs: +10.0 points on Minesweeper (1 run).", "first run"),
        ([0.52, 0.68, 0.9], "No clear gain.", "keep BatchNorm"),
        ([0.52, 0.68, 0.9], "- No clear difference: +0.0 points on Minesweeper.", "keep BatchNorm"),
    ],
)
def test_the_answer_on_good_networks_follows_the_runs(plans, store, scores, answer, advice):
    setting = "minesweeper", "residual-gcn", 12
    fill(store, plans["modern"], (*setting, "batchnorm"), [0.5, 0.7, 0.9])
    fill(store, plans["modern"], (*setting, "supernorm"), scores)
    summary = summary_of(plans, store, "modern")
    assert answer in plain(answers.good_networks(summary, Links(summary)))
    assert advice in said(answers.advice, summary)


def test_once_every_good_network_has_run_they_are_counted_once(plans, store):
    for key in plans["modern"].cells:
        if key.norm in ("batchnorm", "supernorm"):
            fill(store, plans["modern"], key, [0.5])
    summary = summary_of(plans, store, "modern")
    text = plain(answers.good_networks(summary, Links(summary)))
    assert text.startswith("Too few runs to say. Against BatchNorm, in 5 modern networks:")


@pytest.mark.parametrize(("degree", "share"), [(0.15, "100%"), (0.19, "20%")])
def test_a_good_networks_gain_comes_with_the_degrees_share_of_it(plans, store, degree, share):
    for norm, error in {"batchnorm": 0.2, "supernorm": 0.15, "degree": degree}.items():
        fill(store, plans["modern"], ("zinc", "gine-short", 8, norm), around(error))
    summary = summary_of(plans, store, "modern")
    assert answers.good_networks(summary, Links(summary)).endswith(
        f"- Better: 0.050 lower MAE on ZINC with Shortened GINE (the degree gets {share})."
    )


@pytest.mark.parametrize("rivals", [(), ("degree", "layernorm")])
def test_a_gain_that_the_rankings_correction_leaves_unclear_is_marked(plans, store, rivals):
    """A gain of 0.028 has t = 3.43 and p = 0.027: under 0.05, but not under a third of it."""
    for norm, error in {"batchnorm": 0.2, "supernorm": 0.172, **dict.fromkeys(rivals, 0.172)}.items():
        fill(store, plans["modern"], ("zinc", "gine-short", 8, norm), around(error))
    summary = summary_of(plans, store, "modern")
    text = answers.good_networks(summary, Links(summary))
    assert "- Better: 0.028 lower MAE" in text
    assert ("unclear after Holm's correction" in text) == bool(rivals)


def test_the_advice_on_molecules_names_the_dataset_without_a_clear_gain(plans, store):
    for model, layers in itertools.product(("gcn", "gat", "gin"), (4, 16, 32)):
        fill(store, plans["table2"], ("zinc", model, layers, "supernorm"), [0.4])
        fill(store, plans["table2"], ("zinc", model, layers, "batchnorm"), [0.5])
    for norm in ("supernorm", "batchnorm"):
        fill(store, plans["table2"], ("ogbg-molhiv", "gcn", 4, norm), around(0.76))
    advice = said(answers.advice, summary_of(plans, store, "table2"))
    assert "it beat BatchNorm on ZINC (ogbg-molhiv: unclear)." in advice


@pytest.mark.parametrize(
    ("experiment", "claim", "key", "scores", "ours", "is_left_out"),
    [
        # The paper has 0.650 ± 0.032, so the limit is 0.746.
        ("table2", "best-on-graphs", ("zinc", "gcn", 32, "unitynorm"), [0.74], 0.5, False),
        ("table2", "best-on-graphs", ("zinc", "gcn", 32, "unitynorm"), [0.75], 0.5, True),
        ("table2", "best-on-graphs", ("zinc", "gcn", 32, "unitynorm"), [0.3], 0.2, False),
        # A loss counts.
        ("table2", "best-on-graphs", ("zinc", "gcn", 32, "unitynorm"), [0.9], 1.2, False),
        # With 1.451 ± 0.001, the slack of 0.02 sets the limit.
        ("table2", "best-on-graphs", ("zinc", "gat", 32, "exprenorm"), [1.47], 0.5, False),
        ("table2", "best-on-graphs", ("zinc", "gat", 32, "exprenorm"), [1.48], 0.5, True),
        # An accuracy of 76.68 ± 0.91 puts it at 73.95, unless our own seeds spread so far that the cell agrees.
        ("table3", "best-on-nodes", ("pubmed", "graphsage", 4, "meannorm"), [0.74], 0.8, False),
        ("table3", "best-on-nodes", ("pubmed", "graphsage", 4, "meannorm"), around(0.7), 0.8, True),
        ("table3", "best-on-nodes", ("pubmed", "graphsage", 4, "meannorm"), [0.6, 0.71, 0.79], 0.8, False),
    ],
)
def test_a_win_over_a_baseline_far_worse_than_the_papers_does_not_count(
    plans, store, experiment, claim, key, scores, ours, is_left_out
):
    fill(store, plans[experiment], key, scores)
    fill(store, plans[experiment], (*key[:3], "supernorm"), [ours])
    summary = summary_of(plans, store, experiment)
    assert any(each.pooled for each in summary.finding(claim).by_baseline) != is_left_out
    assert ("discarded 1 win over" in answers.caveat(summary)) == is_left_out


def test_a_weak_baseline_is_weak_in_the_controls_that_share_it_but_not_for_the_first_rule(plans, store):
    fill(store, plans["table2"], ("zinc", "gcn", 4, "batchnorm"), around(1.2))
    for arm in ("supernorm", "as-written"):
        fill(store, plans["molecule-controls"], ("zinc", "gcn", 4, arm), around(0.5))
    summary = summary_of(plans, store, "table2", "molecule-controls")
    for as_written in (False, True):
        finding = summary.finding("best-on-graphs", as_written)
        assert (finding.verdict, finding.counts) == ("not run", (1, 0, 0))


def test_the_wins_that_do_not_count_are_named(plans, store):
    for model, layers, error in (("gcn", 4, 0.55), ("gcn", 16, 0.9), ("gat", 32, 1.2)):
        fill(store, plans["table2"], ("zinc", model, layers, "unitynorm"), [error])
        fill(store, plans["table2"], ("zinc", model, layers, "supernorm"), [0.5])
    (sentence,) = weak_baselines(summary_of(plans, store, "table2"), "best-on-graphs")
    assert sentence.endswith(": UnityNorm on ZINC in Table 2 (GCN at 16 layers, GAT at 32 layers).")


def test_the_layer_without_the_node_step_is_reported_but_is_no_control(plans, store):
    scores = {
        "batchnorm": [0.5, 0.7, 0.9],
        "supernorm": [0.46, 0.659, 0.861],
        "no-node-step": [0.52, 0.68, 0.93],
    }
    for norm, each in scores.items():
        fill(store, plans["modern"], ("minesweeper", "residual-gcn", 12, norm), each)
    summary = summary_of(plans, store, "modern")
    text = plain(answers.good_networks(summary, Links(summary)))
    assert text.endswith("- Worse: −4.0 points on Minesweeper (+1.0 without NodeNorm).")
    assert not any(setting.best_control for setting in summary.settings)
    rows = csv.DictReader(gains_table(summary.settings).csv().splitlines())
    assert [(row["gain"], row["lead"]) for row in rows if "per-node step" in row["layer"]] == [
        ("1.0", "-5.0"),
        ("", ""),  # Squirrel
    ]


@pytest.mark.parametrize(
    ("error", "gain"), [(0.49, "0.010 lower MAE on ZINC (unclear)"), (0.4, "0.100 lower MAE on ZINC.")]
)
def test_what_sum_pooling_leaves_of_the_gain_is_said_either_way(plans, store, error, gain):
    for norm, mean in (("batchnorm", 0.5), ("supernorm", error)):
        fill(store, plans["molecule-controls"], ("zinc", "gcn-sum", 4, norm), around(mean))
    assert gain in said(answers.with_sum_pooling, summary_of(plans, store, "molecule-controls"))


def test_a_stand_in_does_not_test_the_claim_on_links(plans, store):
    for layers, (norm, score) in itertools.product((4, 16), {"batchnorm": 0.2, "supernorm": 0.3}.items()):
        fill(store, plans["coauthor"], ("coauthor-cs", "gcn", layers, norm), around(score))
    summary = summary_of(plans, store, "coauthor")
    assert summary.finding("best-on-links").verdict == "not run"
    assert grounds(summary, "best-on-links").startswith("We ran only a substitute dataset.")


def test_each_part_is_set_against_batchnorm(plans, store):
    scores = {"batchnorm": 0.6, "no-calibration": 0.65, "no-enhancement": 0.7, "supernorm": 0.68}
    for norm, score in scores.items():
        fill(
            store,
            plans["figure6"],
            ("ogbg-moltoxcast", "gcn", 4, norm),
            around(score) * 2,
            kept=["curves", "weights"],
        )
    summary = summary_of(plans, store, "figure6")
    assert summary.finding("both-parts-help").verdict == "supported"
    assert grounds(summary, "both-parts-help").endswith("both 68.0: no added gain.")


def test_counts_decide_the_claim_on_1wl_for_each_formula(plans, store):
    job = plans["expressivity"].subject_measurement("sr25")
    values = {"pairs": 105, "told_apart": {"plain": 0, "released": 7, "paper": 0}}
    store.measurements.add(Measurement(identity=job.identity, kind="", subject={}, values=values), "counts")
    summary = summary_of(plans, store, "expressivity")
    assert [summary.finding("beyond-1wl", written).verdict for written in (False, True)] == [
        "supported",
        "unclear",
    ]
    assert "1-WL separates 0, and 7 once it starts from the factors. Nothing was trained." in grounds(
        summary, "beyond-1wl"
    )


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ({"fused": 1.1, "torch": 1.4}, "supported"),
        ({"fused": 1.1}, "partly supported"),
        ({"fused": 1.1, "torch": 1.6}, "mixed"),
        ({"torch": 1.6}, "contradicted"),
    ],
)
def test_the_overhead_of_each_backend_is_held_against_the_papers(plans, store, ratios, expected):
    for backend, ratio in ratios.items():
        timed(store, plans["table6"], backend=backend, batchnorm=[2], supernorm=[2 * ratio])
    assert summary_of(plans, store, "table6").finding("small-overhead").verdict == expected


def test_the_answer_on_the_numbers_counts_only_cells_with_seeds_enough(plans, store):
    def sentence():
        summary = summary_of(plans, store, "table1")
        return plain(answers.reproduction(summary, Links(summary))), summary.datasets

    fill(store, plans["table1"], ("imdb-binary", "mlp", 1, "supernorm"), [0.7] * 3)
    fill(store, plans["table1"], ("imdb-binary", "gin", 1, "supernorm"), [0.7])
    assert (
        sentence()[0]
        == "No. We ran 2 of the paper's 18 test scores, 1 with one seed. Of 1 with enough seeds to judge, 0 agree "
        "within the seeds' noise or one point."
    )
    for norm in ("none", "batchnorm"):
        fill(store, plans["table1"], ("imdb-binary", "gin", 1, norm), [0.775] * 3)
    text, (dataset,) = sentence()
    assert text.startswith("In part. We ran 4 of the paper's 18")
    assert dataset.median_gap == pytest.approx((0.21 + 8.13) / 2)


def test_a_last_place_among_few_norms_is_lower_than_a_middle_one_among_many(plans, store):
    errors = {
        4: {"none": 0.1, "graphnorm": 0.2, "supernorm": 0.3, "batchnorm": 0.4},
        16: {"batchnorm": 0.1, "supernorm": 0.2},
        32: {"none": 0.1, "batchnorm": 0.2, "supernorm": 0.3},
    }
    for layers, norms in errors.items():
        for norm, error in norms.items():
            fill(store, plans["table2"], ("zinc", "gcn", layers, norm), [error, error])
    found = places([Results(plans[name], store) for name in ("table2", "molecule-controls")])
    assert re.findall(r"\d\w\w of \d", lowest_places(found, 5)) == ["3rd of 3", "2nd of 2", "3rd of 4"]
    assert lowest_places(found, 1).endswith("are 3rd of 3 on ZINC (32-layer GCN).")


def test_without_records_nothing_is_claimed(plans, store):
    text = plain(readme_findings(summary_of(plans, store, *plans), ""))
    assert text.count("| Untested | Untested |") == len(GROUNDS) - len(REPORT_ONLY)
    assert not re.search(r"\d\.\d|%|Try ", text)
