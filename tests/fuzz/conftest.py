import pytest
from support import fuzz_seeds


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        metafunc.parametrize("target", fuzz_seeds.TARGETS)


@pytest.fixture
def write_seeds(target, lowbit, library, tmp_path_factory):
    bench = fuzz_seeds.Bench(lowbit, library, tmp_path_factory.mktemp("models"))
    return lambda corpus: fuzz_seeds.write_seeds(target, bench, corpus)
