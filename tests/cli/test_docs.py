"""The manual stays in step with itself, the source and the program."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/*/*.md"))
SOURCE_FOLDERS = "benchmarks cmake examples hexagon include java js python scripts src tests tools".split()
FLAG = re.compile(r"(?<![\w-])--?[a-z][\w-]*")


def read(path):
    return path.read_text(encoding="utf-8", errors="replace")


def prose(page):
    return re.sub(r"^```.*?^```", "", read(page), flags=re.DOTALL | re.MULTILINE)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [target for target in targets if "://" not in target]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.fixture(scope="module")
def commands(lowbit):
    names = re.findall(r"^  ([a-z]+)  ", lowbit("--help").stdout, re.MULTILINE)
    assert "run" in names
    return names


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[[^]]+\]\((docs/[^)]+)\)", read(README), re.MULTILINE)
    assert sorted(ROOT / name for name in listed) == PAGES


def test_every_page_that_the_source_names_exists():
    files = [*ROOT.iterdir(), *(path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*"))]
    files = [path for path in [*files, *PAGES] if path.is_file() and path.suffix != ".pyc"]
    named = {(path, name) for path in files for name in re.findall(r"\bdocs/[\w/-]+\.md", read(path))}
    assert named
    assert [(path, name) for path, name in named if not (ROOT / name).is_file()] == []


def test_the_table_of_commands_is_whole(commands):
    first_cells = " ".join(re.findall(r"^\| \[(.*?)\]", read(ROOT / "docs/reference/commands.md"), re.MULTILINE))
    assert [name for name in commands if f"`{name}`" not in first_cells] == []


def test_every_option_is_in_the_manual_under_one_of_its_spellings(lowbit, commands):
    documented = {flag.lstrip("-") for page in PAGES for flag in FLAG.findall(read(page))}
    for command in commands:
        options = re.findall(r"^ {2,6}(-[\w-]+(?:, *-[\w-]+)*)", lowbit(command, "--help").stdout, re.MULTILINE)
        assert options, command
        missing = [option for option in options if documented.isdisjoint(s.lstrip("-") for s in FLAG.findall(option))]
        assert missing == [], command


def test_the_snippets_on_extending_are_lines_of_the_source():
    files = [path for path in ROOT.glob("src/**/*") if path.suffix in (".cpp", ".h", ".cmake")]
    source = "\n".join(map(read, files))
    snippets = re.findall(r"```(?:cpp|cmake)\n(.*?)```", read(ROOT / "docs/internals/extending.md"), re.DOTALL)
    assert snippets
    assert [line for snippet in snippets for line in snippet.splitlines() if line.strip() not in source] == []
