"""Which edits to a toy package change the hash of one of its functions."""

import pytest

from neurocae.support.code_graph import _PLUMBING, CodeGraph
from neurocae.support.code_version import PACKAGE
from neurocae.support.syntax import find_module

SOURCES = {
    "__init__.py": "",
    "main.py": '''
"""The module."""
from pathlib import Path
import numpy as np
from toy import tools
from toy.first import same
lazy from toy.parts import Part, Layer

LIMIT = 1
SIZES = [2]
SIZES[0] += 3
TABLE = {"ours": 4, "theirs": tools.theirs}

def run(part: Part, name, unrelated=5):
    """The function."""
    from .late import late
    if name == "theirs":
        return 6
    spare = [LIMIT for LIMIT in SIZES]
    page = Path(__file__).with_name("page.html")
    return np.sum([LIMIT, SIZES, TABLE[name], tools.used(), part.called(), Layer(), late(), same,
        unrelated, page, spare])

def spare(): return 7

def unrelated():
    import scipy
    return scipy.pi
''',
    "tools.py": """
from functools import singledispatch
@singledispatch
def used(): return 10
@used.register
def _(value: int): return 11
def unused(): return 12
def theirs(): return 13
""",
    "parts.py": """
lazy import torch
class Part:
    def called(self): return self.inner
    @property
    def inner(self): return 20
    def uncalled(self): return 21
    def in_the_page(self): return 22
class Layer(torch.nn.Module):
    def forward(self): return 23
""",
    "late.py": "def late(): return 30",
    "first.py": "same = 40",
    "second.py": "same = 41",
    "copy.py": "same = 40",
    "page.html": "{{ part.in_the_page() }} 50",
}


def graph(folder, old="", new=""):
    assert not old or "".join(SOURCES.values()).count(old) == 1
    (package := folder / "toy").mkdir(parents=True)
    for name, text in SOURCES.items():
        (package / name).write_text(text.replace(old, new))
    return CodeGraph(package, [("toy", "main", "run")], frozenset({"theirs", "new"}))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The module.", "Reworded."),
        ('"""The function."""', "# Now a comment."),
        ("LIMIT = 1", "LIMIT = (\n  0x1\n)"),
        ("name, unrelated=5)", "name: str, unrelated: int = 5) -> float"),
        ("lazy from", "from"),
        ("scipy.pi", "scipy.e"),
        ("return 7", "return 0"),
        ("return 12", "return 0"),
        ("return 21", "return 0"),
        ("toy.first", "toy.copy"),
        ("return 6", "return 0"),
        ("return 13", "return 0"),
        ('"ours": 4,', '"ours": 4, "new": tools.unused,'),
    ],
)
def test_an_edit_without_effect(tmp_path, old, new):
    assert graph(tmp_path / "a", old, new).digest == graph(tmp_path / "b").digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LIMIT = 1", "LIMIT = 1.0"),
        ("+= 3", "-= 3"),
        ('"ours": 4', '"ours": 0'),
        ("unrelated=5", "unrelated=0"),
        ("import numpy as np", "import cupy as np"),
        ("toy.first", "toy.second"),
        *((f" {number}", " 0") for number in (10, 11, 20, 22, 23, 30, 50)),
    ],
)
def test_an_edit_that_may_change_the_result(tmp_path, old, new):
    assert graph(tmp_path / "a", old, new).digest != graph(tmp_path / "b").digest


def test_only_the_libraries_of_reached_code_are_found(tmp_path):
    assert graph(tmp_path).libraries == {"functools", "numpy", "pathlib", "torch"}


@pytest.mark.parametrize("name", sorted(_PLUMBING))
def test_a_module_that_is_left_out_by_name_exists(name):
    assert find_module(PACKAGE, ("neurocae", *name.split(".")))
