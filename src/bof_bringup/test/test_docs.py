"""The docs name everything that users can call, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from bof_bringup.cli import main

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_readme_lists_every_command_and_page():
    readme = PAGES[0].read_text()
    assert [name for name in main.list_commands(click.Context(main)) if f"bof {name}" not in readme] == []
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_graphs_page_has_every_topic_and_service():
    source = "\n".join(path.read_text() for path in ROOT.glob("src/*/bof_*/*_node.py"))
    names = re.findall(r'create_(?:publisher|service)\(\s*\w+,\s*"([^"]+)"', source)
    assert len(set(names)) > 15
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs/graph.md").read_text()] == []


@pytest.mark.parametrize("arguments", [["--help"], ["stop", "--clear"]])
def test_help_and_the_stop_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bof_bringup", *arguments]
    imported = re.findall(r"(?m)\| +(\w+)$", subprocess.run(command, capture_output=True, text=True).stderr)
    assert "click" in imported
    assert not {"torch", "numpy", "rclpy", "pydantic"} & set(imported)
