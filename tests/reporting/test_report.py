import shutil
from pathlib import Path

from supernorm.reporting import figures

REFERENCE = Path(__file__).parents[2] / "results" / "reference"


def test_the_committed_report_follows_from_the_committed_records(cli, monkeypatch):
    monkeypatch.delenv("SUPERNORM_DATA", raising=False)
    monkeypatch.setattr(
        figures, "render", lambda results: {"png": b""}
    )  # t-SNE is slow, and differs by machine
    for folder in ("runs", "measurements"):
        shutil.copytree(REFERENCE / folder, Path("copy") / folder)
    shutil.copytree(REFERENCE / "embeddings", "copy/embeddings")
    assert cli("report", "--results", "copy") == (0, "Wrote copy/README.md\n")

    def texts(root):
        return {path.name: path.read_text() for path in [root / "README.md", *(root / "tables").iterdir()]}

    assert texts(Path("copy")) == texts(REFERENCE), "Run `make report`."
    assert sum(path.stat().st_size for path in REFERENCE.rglob("*.json")) < 25e6


def test_a_folder_without_records_is_explained(cli):
    code, said = cli("report")
    assert code == 2
    assert "holds no records" in said
