"""The docs' links lead somewhere, and to the code that they name."""

import ast
import re
from pathlib import Path

import pytest

from dqn_cli.agents.base import Agent
from dqn_cli.cli.help import AGENTS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def defines(tree, dotted_name):
    name, _, rest = dotted_name.partition(".")
    return any(
        node.name == name and (not rest or defines(node, rest))
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\[([^\[\]]*)\]\((?!https?:)([^)\s]+)\)", prose(page))
    for text, link in [*links, *(("", src) for src in re.findall(r'src="(.+?)"', prose(page)))]:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            assert anchor in anchors(target), link
        names_code = re.fullmatch(r"`[\w.]+`", text) and not text.endswith(".py`")
        if target.suffix == ".py" and names_code:
            assert defines(ast.parse(target.read_bytes()), text.strip("`")), f"{text} in {link}"


def test_help_lists_every_agent():
    assert list(Agent.choices) == AGENTS
