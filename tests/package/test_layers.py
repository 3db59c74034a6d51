"""Imports run one way, in the order that the architecture page gives."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python" / "lcaccel"


def documented(folder):
    """Return the names in the first column of a folder's table."""
    page = (ROOT / "docs" / "architecture.md").read_text()
    table = page.split(f"| In `{folder}` |")[1].split("\n\n")[0]
    return [
        name for row in table.splitlines()[2:] for name in re.findall("`(.+?)`", row.split("|")[1])
    ]


def modules():
    """Return what each module imports, both as paths within the package with no suffix."""
    paths = {
        path.relative_to(PACKAGE).with_suffix("").as_posix().removesuffix("/__init__"): path
        for path in PACKAGE.rglob("*.py")
    }
    imports = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "lcaccel":
                within = node.module.split(".")[1:]
                for alias in node.names:
                    whole = "/".join([*within, alias.name])
                    imports[name].add(whole if whole in paths or not within else "/".join(within))
    return {name: own for name, own in imports.items() if name not in ("__init__", "io")}


def assert_in_order(imports, layers):
    def rank(name):
        found = [i for i, layer in enumerate(layers) if f"{name}/".startswith(f"{layer}/")]
        assert found, f"{name} is not on the architecture page"
        return found[0]

    assert [(a, b) for a, own in imports.items() for b in own if rank(b) > rank(a)] == []
    named = {rank(name) for name in set(imports).union(*imports.values())}
    assert [layer for i, layer in enumerate(layers) if i not in named] == []
    graphlib.TopologicalSorter(imports).prepare()  # raises on a cycle within a layer


def test_python():
    assert_in_order(modules(), documented("python/lcaccel"))


def test_cpp():
    sources = {p.relative_to(ROOT / "cpp").as_posix(): p.read_text() for p in ROOT.glob("cpp/*/*")}
    includes = {name: set(re.findall('#include "(.+)"', text)) for name, text in sources.items()}
    assert_in_order(includes, documented("cpp"))
    with_python = {name.split("/")[0] for name, text in sources.items() if "<pybind11" in text}
    assert with_python == {"bindings"}
