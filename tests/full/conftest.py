"""Fixtures for the tests of the ports: one packed SmolLM2, and what this machine's own build makes of it."""

import pytest
from support.ports import QUESTION


@pytest.fixture(scope="session")
def smol_file(lowbit, smol, tmp_path_factory):
    path = tmp_path_factory.mktemp("smol") / "smol.lowbit"
    lowbit("pack", smol, "-o", path, "--weights", "q4_0", "--target", "simd128")
    return path


@pytest.fixture(scope="session")
def smol_reply(lowbit, smol_file):
    text = lowbit.json("run", smol_file, "-p", QUESTION, "--temp", 0)["text"]
    assert "Paris" in text
    return text
