"""The links, commands and files that the manual names exist."""

import re
import shlex
from contextlib import suppress
from unittest.mock import patch

import click
import pytest

from skysieve.cli import main
from tests.manual.pages import PAGES, blocks, prose
from tests.parts import ROOT

each_page = pytest.mark.parametrize("page", PAGES)


def parse(command):
    """Check the subcommands, options and values, but run nothing and look for no file."""
    with patch.object(click.Context, "invoke"), patch.object(click.Path, "convert"), patch.dict("os.environ"):
        main.main(shlex.split(command)[1:], "skysieve", standalone_mode=False)


def quoted(page):
    return [" ".join(each.split()) for each in re.findall(r"`([^`]+)`", prose(page))]


def commands(page):
    return [each for block in blocks(page) if block.language == "sh" for each in block.examples]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https://)([^)]+)\)", prose(page)):
        file, _, anchor = target.partition("#")
        path = (ROOT / page).parent / file if file else ROOT / page
        assert path.is_file(), target
        assert not anchor or anchor in anchors(path), target


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in prose("README.md")] == ["README.md"]


@each_page
def test_commands_parse(page):
    for line in commands(page):
        if found := re.search(r"(?:^|exec \w+ )(skysieve [^&>]*)", line):
            parse(found[1])
    for words in quoted(page):
        if words.startswith("skysieve "):  # a sentence may name a command without all that it needs
            with suppress(click.MissingParameter, click.exceptions.NoArgsIsHelpError):
                parse(words)


@pytest.mark.parametrize("command", ["skysieve scor", "skysieve run --inptu x", "skysieve train ztf --survey ztf"])
def test_a_wrong_command_does_not_parse(command):
    with pytest.raises(click.UsageError):
        parse(command)


@each_page
def test_make_targets_and_source_files_exist(page):
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    folders = [ROOT, ROOT / "skysieve", ROOT / "skysieve/broker"]
    for words in (*quoted(page), *commands(page)):
        if words.startswith("make "):
            assert words.split()[1] in targets
        elif re.fullmatch(r"(skysieve|tests|benchmarks|deploy)/[\w./-]+|\w+/[\w./-]+\.(py|avsc)", words):
            assert any((folder / words).exists() for folder in folders), words
