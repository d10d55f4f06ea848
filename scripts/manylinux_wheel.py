"""Makes a manylinux wheel of the Python package and of a portable build's library and program."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPLETIONS = {
    "lowbit.bash": "bash-completion/completions/lowbit",
    "lowbit.fish": "fish/vendor_completions.d/lowbit.fish",
    "lowbit.zsh": "zsh/site-functions/_lowbit",
}


def run_module(*arguments: str | Path) -> str:
    return subprocess.run([sys.executable, "-m", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def unpack_python_package(scratch: Path) -> Path:
    """The wheel that pyproject.toml describes, without anything compiled."""
    run_module("pip", "wheel", "--quiet", "--no-deps", "-C", "wheel.cmake=false", "--wheel-dir", scratch, ROOT)
    run_module("wheel", "unpack", next(scratch.glob("*.whl")), "--dest", scratch / "unpacked")
    return next((scratch / "unpacked").iterdir())


def add_build(tree: Path, build: Path, platform: str) -> None:
    data, record = tree / f"{tree.name}.data", tree / f"{tree.name}.dist-info"
    copy(build / "liblowbit.so", tree / "lowbit/liblowbit.so")
    copy(build / "lowbit", data / "scripts/lowbit")
    for name, place in COMPLETIONS.items():
        copy(ROOT / "completions" / name, data / "data/share" / place)
    shutil.copytree(build / "bundled/prefix/licences", record / "licenses/bundled")
    facts = ["Wheel-Version: 1.0", "Generator: lowbit", "Root-Is-Purelib: false", f"Tag: py3-none-{platform}"]
    (record / "WHEEL").write_text("".join(f"{fact}\n" for fact in facts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("architecture")
    parser.add_argument("output", type=Path, help="a folder")
    args = parser.parse_args()
    platform = f"manylinux_2_28_{args.architecture}"
    with tempfile.TemporaryDirectory() as scratch:
        tree = unpack_python_package(Path(scratch))
        add_build(tree, args.build, platform)
        run_module("wheel", "pack", tree, "--dest-dir", args.output)
    print(run_module("auditwheel", "show", args.output / f"{tree.name}-py3-none-{platform}.whl"))


if __name__ == "__main__":
    main()
