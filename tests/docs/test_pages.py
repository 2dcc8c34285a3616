"""The samples in the README and docs/ run, and their links lead somewhere."""

import ast
import inspect
import re
import sys
import types

import pytest
from harness import ROOT
from markdown_it import MarkdownIt

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


def tokens(page):
    return MarkdownIt("js-default").parse(page.read_text())


def samples(page):
    """A sample that opens by naming a file needs a store or a server, so the tests of its feature run it."""
    blocks = [token.content for token in tokens(page) if token.type == "fence" and token.info == "python"]
    return [block for block in blocks if not re.match(r"# \S+\.py\b", block)]


def anchors(page):
    found = tokens(page)
    titles = [found[number + 1].content for number, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
async def test_the_samples_of_a_page_run_in_order(page, model, monkeypatch):
    module = types.ModuleType("sample")
    monkeypatch.setitem(sys.modules, "sample", module)
    for sample in samples(page):
        result = eval(compile(sample, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), vars(module))
        if inspect.isawaitable(result):
            await result
    for name, test in list(vars(module).items()):
        if name.startswith("test_") and inspect.isawaitable(result := test()):
            await result
    assert any(not name.startswith("__") for name in vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_images_lead_somewhere(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    targets = [token.attrGet("href") or token.attrGet("src") for token in inline]
    broken = []
    for target in (target for target in targets if target and "://" not in target):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        if not file.exists() or (anchor and anchor not in anchors(file)):
            broken.append(target)
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []
