"""The findings of the project's README, and their place in it."""

import re
from pathlib import Path

from supernorm.errors import InputError
from supernorm.reporting import answers
from supernorm.reporting.across_experiments import Links, Summary
from supernorm.reporting.claims import Finding
from supernorm.reporting.grounds import GROUNDS
from supernorm.reporting.tables import Markup, Table
from supernorm.storage import write_atomically

START, END = "<!-- findings: `make report` writes them -->", "<!-- end of the findings -->"
QUESTIONS = (
    "1. Do the numbers reproduce?",
    "2. Do the claims hold, and for the paper's reason?",
    "3. Does it help a good network?",
)
ANSWERS = {
    "supported": "Yes",
    "partly supported": "Partly",
    "mixed": "Mixed",
    "contradicted": "No",
    "unclear": "Unclear",
    "not run": "Untested",
}
REPORT_ONLY = ("steadier-training",)  # it is judged by a measure of ours, which needs explaining
# Claims whose titles hold a term that a newcomer may not know.
EXPLAINED = {
    "less-over-smoothing": "Less over-smoothing (accuracy lost with depth)",
    "beyond-1wl": "Beyond 1-WL (the limit of message passing)",
}


def _answer(finding: Finding) -> str:
    run = [baseline.pooled for baseline in finding.by_baseline if baseline.pooled]
    chances = {figure.chance for figure in run}
    if finding.verdict == "unclear" and chances in ({0}, {1}):
        return "Unclear, but ahead" if chances == {1} else "Unclear, but behind"
    return ANSWERS[finding.verdict]


def readme_findings(summary: Summary, folder: str) -> str:
    """For a page that reaches the results by the relative path `folder`."""
    links, rows = Links(summary, folder), []
    for claim, grounds in GROUNDS.items():
        if claim in REPORT_ONLY:
            continue
        code, written = summary.finding(claim), summary.finding(claim, as_written=True)
        title, evidence = EXPLAINED.get(claim, code.claim), Markup(next(grounds(summary, links)))
        rows.append([title, Markup(f"**{_answer(code)}**"), _answer(written), evidence])
    table = Table(["Claim", "Authors' code", "Paper's layer", "Evidence"], rows, 4)
    paragraphs = [
        f"### {QUESTIONS[0]}",
        answers.reproduction(summary, links),
        f"### {QUESTIONS[1]}",
        " ".join(answers.why_on_nodes(summary, links)),
        " ".join(answers.why_on_graphs(summary, links)),
        f"!{links.file('Gains', 'figures/effects.png')}",
        "Below, “yes” means ahead of all baselines, including simpler *controls* (green); “partly”, ahead of some "
        f"and behind none. {answers.caveat(summary)} {links.file('Full report', 'README.md')}.",
        table.markdown(padded=False).rstrip(),
        f"### {QUESTIONS[2]}",
        answers.good_networks(summary, links),
        f"**Advice.** {' '.join(answers.advice(summary, links))}",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def around_findings(path: Path) -> tuple[str, str]:
    """A page's text up to its findings, and from their end on."""
    try:
        text = path.read_bytes().decode()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Give --readme a Markdown file in UTF-8.") from error
    if not (match := re.fullmatch(f"(.*?{re.escape(START)}).*?({re.escape(END)}.*)", text, re.DOTALL)):
        raise InputError(f"{path} has no place for the findings. Add the lines {START} and {END} to it.")
    return match[1], match[2]


def write_findings(path: Path, text: str) -> None:
    before, after = around_findings(path)
    write_atomically(path, f"{before}\n\n{text}\n{after}")
