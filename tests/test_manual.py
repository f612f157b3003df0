"""The manual's code and the examples run as written."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def needs_torch(code):
    if "Network(" in code:
        pytest.importorskip("torch")


def code_of(page):
    return "\n".join(
        re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    )


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if code_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    needs_torch(code_of(page))
    exec(code_of(page), {"__name__": "__main__"})
    assert "Did not converge" not in capsys.readouterr().out


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    needs_torch(example.read_text(encoding="utf-8"))
    runpy.run_path(str(example))
    printed = capsys.readouterr().out
    assert printed
    assert "Did not converge" not in printed


def test_importing_games_loads_no_heavy_library():
    check = "import sys, games; print({'cvxpy', 'numba', 'scipy', 'sklearn'} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", check], cwd=ROOT, text=True).strip()
        == "set()"
    )
