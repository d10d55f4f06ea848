"""Prints docs/reference/flags.md, from the help of the program that is named: write_flags_page.py build/lowbit"""

import json
import subprocess
import sys
import textwrap
from typing import Any

Option = dict[str, Any]

INTRODUCTION = """# Flags

`scripts/write_flags_page.py` writes this page from the program's own help. `lowbit COMMAND --help` explains the most
common flags of a command, and `lowbit help COMMAND` explains all of them. Flags that several commands share are listed
once, at the end. [Commands](commands.md) describes what the commands do."""


def table(options: list[Option]) -> str:
    rows = ["| Flag | Meaning |", "|---|---|"]
    for option in options:
        names = ", ".join(name for name in [option["positional"], *option["flags"]] if name)
        term = f"{names} {option['value']}".strip() if not option["positional"] else names
        cells = (f"`{term}`", option["help"].replace("*", r"\*"))
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(rows)


def shared_groups(commands: list[dict[str, Any]]) -> dict[str, list[Option]]:
    groups: dict[str, list[Option]] = {}
    for command in commands:
        for option in command["options"]:
            if option["group"] and option not in groups.setdefault(option["group"], []):
                groups[option["group"]].append(option)
    return groups


def group_link(heading: str, members: list[Option], command: dict[str, Any]) -> str:
    """A link to the group's section, which names any of its flags that the command lacks."""
    taken = {flag for option in command["options"] for flag in option["flags"]}
    lacking = [f"`{option['flags'][0]}`" for option in members if option["flags"][0] not in taken]
    link = f"[{heading}](#{heading.lower().replace(' ', '-')})"
    return f"{link} (except {', '.join(lacking)})" if lacking else link


def main(program: str) -> None:
    commands = json.loads(subprocess.check_output([program, "help", "--json"]))["commands"]
    groups = shared_groups(commands)
    parts = [INTRODUCTION]
    for command in commands:
        used = dict.fromkeys(option["group"] for option in command["options"] if option["group"])
        links = ", ".join(group_link(heading, groups[heading], command) for heading in used)
        parts += [f"## {command['name']}", f"{command['summary']}.", f"```text\n{command['usage']}\n```"]
        parts.append(table([option for option in command["options"] if not option["group"]]))
        parts.append(textwrap.fill(f"It also takes these flags: {links}.", 120, break_on_hyphens=False))
    for heading, members in groups.items():
        parts += [f"## {heading}", table(members)]
    print("\n\n".join(parts))


if __name__ == "__main__":
    main(sys.argv[1])
