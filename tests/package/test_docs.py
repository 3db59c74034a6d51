"""Every example in the docstrings and the manual runs."""

import doctest
import importlib
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import lcaccel
import pytest
from lcaccel.kernels.features import feature_names

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def test_the_docstrings_examples():
    found = pkgutil.walk_packages(lcaccel.__path__, "lcaccel.")
    names = [m.name for m in found if not re.search(r"\._(core|_main)", m.name)]
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(outcome.failed for outcome in outcomes) == 0
    assert sum(outcome.attempted for outcome in outcomes) > 40


def script_of(page):
    """Return a page's Python blocks, and its shell blocks that call lcaccel, as one program."""
    steps = []
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            steps.append(code)
        elif code.startswith("lcaccel"):
            steps.append(f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)\n")
    return "".join(steps)


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda p: p.name)
def test_the_pages_examples(page, tmp_path):
    body = "".join(f"    {line}" for line in script_of(page).splitlines(keepends=True))
    (tmp_path / "page.py").write_text(f"if __name__ == '__main__':\n{body}")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_the_pages_links(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_feature_is_documented():
    words = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "features.md").read_text()))
    documented = words | {
        prefix + suffix for prefix in words for suffix in words if suffix[0] == "_"
    }
    assert set(feature_names()) - documented == set()
