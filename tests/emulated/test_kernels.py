"""Each emulated CPU chooses the kernels that it should, and they follow the definition."""

import shutil
import subprocess

import pytest
from support import emulators
from support import tiny_models as tiny
from support.emulators import CPUS, cpus
from support.tiny_cases import CASES

ARM_ISAS = ["portable", "neon", "dotprod", "i8mm", "sme1", "sme"]


@pytest.mark.parametrize("cpu", CPUS)
def test_choice_of_instruction_set(lowbit_on, cpu):
    report = lowbit_on(cpu).json("inspect")
    assert report["isa"] == CPUS[cpu].isa
    assert report["available_isas"] == ARM_ISAS[: ARM_ISAS.index(CPUS[cpu].isa) + 1]


def test_an_instruction_set_that_the_cpu_lacks_is_refused(lowbit_on, tmp_path):
    model = tiny.write_folder(tmp_path, CASES["llama"])
    assert "portable, neon" in lowbit_on("cortex-a53").fails("inspect", model, "--isa", "dotprod")


def test_sme_shares_the_work_with_neon(lowbit_on, tmp_path):
    model = tiny.write_folder(tmp_path, CASES["llama"])
    shown = lowbit_on("sme-512")("inspect", model, "--weights", "int4").stdout
    assert "sme fused + sme2-fused" in shown and "sme panel + sme-panel" in shown
    assert "sme panel + sme2-panel" in lowbit_on("sme-512")("inspect", model, "--weights", "q4_0").stdout


def test_an_emulator_that_computes_sme_wrongly_is_not_trusted(lowbit_on):
    if not shutil.which("qemu-aarch64") or emulators.version_of("qemu-aarch64") != (7, 2):
        pytest.skip("needs qemu 7.2")
    program = lowbit_on("cortex-a53")
    program.emulator = ["qemu-aarch64", "-cpu", "max"]
    assert program.json("inspect")["isa"] == "i8mm"
    assert "cannot use the instruction set 'sme'" in program.fails("selftest", "--isa", "sme")


@pytest.mark.parametrize("cpu", cpus("cortex-a53", "cortex-a76", "cortex-a710", "sme-512"))
def test_unit_tests_of_its_own_kernels(cpu):
    emulated = CPUS[cpu]
    command = [
        *emulated.command(),
        emulated.build() / "tests/kernels_test",
        f"--gtest_filter=*/{emulated.isa}*:Target.*",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "SKIPPED" not in done.stdout, done.stdout + done.stderr
    assert f"OK ] On/Matmul.ExtremeCodesDoNotOverflow/{emulated.isa}" in done.stdout


@pytest.mark.parametrize("cpu", cpus("sme-128", "sme-2048"))
def test_selftest(lowbit_on, cpu):
    report = lowbit_on(cpu).json("selftest", "--isa", CPUS[cpu].isa)
    assert report["failed"] == 0 and report["passed"] > 0
