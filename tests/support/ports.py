"""What the tests of the ports share. Each needs its port built, which `make test-full` does."""

from pathlib import Path

from huggingface_hub import snapshot_download

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
QUESTION = "What is the capital of France?"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def built(path):
    assert path.exists(), f"{path} is not built; docs/reference/platforms.md has the command"
    return path


def downloaded(lowbit, name):
    """The folder of a model on the hub."""
    lowbit("pull", name)
    return Path(snapshot_download(name, local_files_only=True))
