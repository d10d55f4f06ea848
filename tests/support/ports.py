"""What the tests of the ports share. Each needs its port built, which `make test-full` does."""

import shutil
from pathlib import Path

from huggingface_hub import snapshot_download
from selenium import webdriver

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
QUESTION = "What is the capital of France?"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def built(path):
    assert path.exists(), f"{path} is not built; docs/platforms.md has the command"
    return path


def downloaded(lowbit, name):
    """The folder of a model on the hub."""
    lowbit("pull", name)
    return Path(snapshot_download(name, local_files_only=True))


def chromium():
    """It can reach nothing but this machine."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
