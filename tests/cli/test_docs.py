"""The manual stays in step with itself, the source and the program."""

import re
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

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
def flags_by_command(lowbit):
    commands = lowbit.json("help")["commands"]
    return {one["name"]: {flag for option in one["options"] for flag in option["flags"]} for one in commands}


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


def test_the_table_of_commands_is_whole(flags_by_command):
    first_cells = " ".join(re.findall(r"^\| \[(.*?)\]", read(ROOT / "docs/reference/commands.md"), re.MULTILINE))
    assert [name for name in flags_by_command if f"`{name}`" not in first_cells] == []


def test_the_page_of_flags_is_the_programs_help(lowbit):
    written = subprocess.check_output([sys.executable, ROOT / "scripts/write_flags_page.py", lowbit.path], text=True)
    assert written == read(ROOT / "docs/reference/flags.md"), "run `make docs`"


def test_the_charts_show_the_manuals_figures():
    script = runpy.run_path(ROOT / "scripts/chart_figures.py")
    for name in ("speed", "quality"):
        recorded = ElementTree.parse(ROOT / f"docs/charts/{name}.svg").findtext(".//{*}description")
        assert recorded == repr(script[f"{name}_figures"]()), "run `make docs`"


def test_every_command_line_in_the_manual_has_flags_that_exist(flags_by_command):
    pattern = r"(?:^|`|\$ |\| |build/)lowbit ([a-z]+)( [^`|#\n]*)"
    lines = [line for page in [README, *PAGES] for line in re.findall(pattern, read(page), re.MULTILINE)]
    used = {(name, flag) for name, rest in lines if name in flags_by_command for flag in FLAG.findall(rest)}
    assert len(used) > 30 and [(name, flag) for name, flag in used if flag not in flags_by_command[name]] == []


def test_the_guides_stay_short():
    assert 0 < sum(len(read(page).split()) for page in ROOT.glob("docs/guides/*.md")) < 8000


def test_the_snippets_on_extending_are_lines_of_the_source():
    files = [path for path in ROOT.glob("src/**/*") if path.suffix in (".cpp", ".h", ".cmake")]
    source = "\n".join(map(read, files))
    snippets = re.findall(r"```(?:cpp|cmake)\n(.*?)```", read(ROOT / "docs/internals/extending.md"), re.DOTALL)
    assert snippets
    assert [line for snippet in snippets for line in snippet.splitlines() if line.strip() not in source] == []
