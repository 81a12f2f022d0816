"""The manual's code runs, its links lead somewhere, and the docstrings' examples hold."""

import doctest
import pkgutil
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

import hnr

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(hnr.__path__, "hnr.")
    if not module.name.rpartition(".")[2].startswith("_")
]


def need_extras(text):
    for extra in "botorch", "cobra":
        if extra in text:
            pytest.importorskip(extra)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / link).exists()
    code = "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", text))
    need_extras(code)
    exec(compile(code, page.name, "exec"), {"__name__": "page"})


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    need_extras(name)
    assert not doctest.testmod(import_module(name)).failed


def test_the_api_reference_is_up_to_date():
    pytest.importorskip("botorch")
    made = runpy.run_path(ROOT / "docs" / "make_api.py")["reference"]()
    assert (ROOT / "docs" / "api.md").read_text(encoding="utf-8") == made + "\n"
