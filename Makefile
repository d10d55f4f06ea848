# Every target first installs what it lacks. docs/internals/development.md describes them.

MODEL = smollm2
WEIGHTS = iq4_nl
PROMPT = Explain in three sentences why the sky is blue.
PREFIX = /usr/local
CMAKE_OPTIONS =
PYTEST_OPTIONS =

BUILD_PACKAGES = ca-certificates cmake g++ ninja-build pkg-config libboost-dev libcli11-dev libcurl4-openssl-dev \
  libedit-dev libfmt-dev libgmock-dev libgtest-dev libjpeg-dev libjs-marked libpcre2-dev libpng-dev libssl-dev \
  libutf8proc-dev libutfcpp-dev libxxhash-dev nlohmann-json3-dev node-dompurify
INSTALL = scripts/install_packages.sh
CTEST = ctest --parallel $(shell getconf _NPROCESSORS_ONLN)
VENV = build/venv/bin
SOURCES = $(shell find $(wildcard src include examples java js tests benchmarks tools hexagon) \
  -name '*.cpp' -o -name '*.c' -o -name '*.h')
# The files whose tests load liblowbit.so into Python or Java.
LIBRARY_TESTS = $(sort $(shell grep -lE 'python_package|c_library|\blibrary[,:]' tests/cli/test_*.py) tests/cli/test_java.py)
LLVM = $(shell scripts/llvm_version.sh)

# On an Arm machine, the default build is the Arm build.
ARM_PRESET = $(if $(filter aarch64 arm64,$(shell uname -m)),default,aarch64)
ARM_BUILD = $(if $(filter default,$(ARM_PRESET)),build,build/aarch64)

.PHONY: all run test test-unit test-emulated test-cli test-full benchmarks lint format docs clean
.PHONY: test-parsers test-sanitize test-tsan fuzz needs-parsers needs-fuzz
.PHONY: shells java install packages llvm-tools arm-programs
.PHONY: needs-default needs-dev needs-clang needs-sanitize needs-tsan needs-benchmarks
.PHONY: hexagon configure-hexagon needs-hexagon hexagon-program
.NOTPARALLEL:

all: configure-default
	@cmake --build build --target products

# It configures again, since an earlier target may have done so without the JDK.
java: all
	@$(INSTALL) default-jdk-headless
	@if command -v javac >/dev/null; then $(MAKE) -s configure-default && cmake --build build --target lowbit_java; fi

install: all
	cmake --install build --strip --prefix "$(PREFIX)"

include ports.mk

# Through the environment, quotes in the prompt reach the program as they are.
run: export LOWBIT_PROMPT = $(value PROMPT)
run: configure-default
	@cmake --build build --target lowbit
	build/lowbit run "$(MODEL)" --weights $(WEIGHTS) -p "$$LOWBIT_PROMPT"

test: test-unit test-emulated test-cli

test-unit: unit-tests-default

test-emulated: all arm-programs build/venv/requirements.txt
	$(VENV)/python -m pytest -n auto tests/emulated -m "not slow" $(PYTEST_OPTIONS)

test-cli: all hexagon-program java build/venv/requirements.txt
	cmake --build build --target prediction_logits
	$(VENV)/python -m pytest -n auto tests/cli $(PYTEST_OPTIONS)

test-parsers: all configure-parsers build/venv/requirements.txt
	cmake --build build/parsers --target io_test text_test fuzzer
	$(CTEST) --test-dir build/parsers -R '^(io|text)/' --output-on-failure --no-tests=error
	$(VENV)/python -m pytest -n auto tests/fuzz -m "not slow" $(PYTEST_OPTIONS)

fuzz: all configure-fuzz build/venv/requirements.txt
	cmake --build build/fuzz --target fuzzer
	$(VENV)/python -m pytest -n auto tests/fuzz -m slow $(PYTEST_OPTIONS)

# Python and Java load the library late, so they must be given the sanitizer at their start. They leak by design.
test-sanitize: unit-tests-sanitize build/venv/requirements.txt
	LOWBIT=build/sanitize/lowbit $(VENV)/python -m pytest -n auto tests/cli $(LIBRARY_TESTS:%=--ignore=%) $(PYTEST_OPTIONS)
	LOWBIT=build/sanitize/lowbit LD_PRELOAD=$$(clang++-$(LLVM) -print-file-name=libclang_rt.asan-$$(uname -m).so) \
	  ASAN_OPTIONS=detect_leaks=0:handle_segv=0 $(VENV)/python -m pytest -n auto $(LIBRARY_TESTS) $(PYTEST_OPTIONS)

test-tsan: configure-tsan build/venv/requirements.txt
	cmake --build build/tsan --target lowbit base_test engine_test
	$(CTEST) --preset tsan -R '^(base|engine)/'
	LOWBIT=build/tsan/lowbit TSAN_OPTIONS=halt_on_error=1 $(VENV)/python -m pytest -n auto \
	  tests/cli/test_serve_http.py tests/cli/test_serve_tools.py \
	  tests/cli/test_serve_models.py tests/cli/test_serve_protocols.py $(PYTEST_OPTIONS)

test-full: shells test test-parsers unit-tests-clang test-sanitize test-tsan fuzz \
  $(if $(LOWBIT_REFERENCE_PYTHON),,build/reference/requirements-full.txt)
	$(VENV)/python -m pytest -n auto tests/emulated -m slow $(PYTEST_OPTIONS)
	@$(INSTALL) llvm-$(LLVM) bochs bochs-term bochsbios vgabios chromium chromium-driver ccache dpkg-dev file git iproute2 \
	  wine wine64
	$(MAKE) windows wasm macos package
	$(or $(LOWBIT_REFERENCE_PYTHON),build/reference/bin/python) -m pytest tests/full $(PYTEST_OPTIONS)

hexagon: configure-hexagon
	cmake --build build/hexagon --target lowbit_hvx

configure-hexagon: needs-hexagon
	@cmake -S hexagon -B build/hexagon -G Ninja --toolchain toolchain.cmake --no-warn-unused-cli \
	  -DCMAKE_C_COMPILER=clang-$(LLVM) -DCMAKE_CXX_COMPILER=clang++-$(LLVM) $(CMAKE_OPTIONS) >/dev/null

needs-hexagon:
	@$(INSTALL) cmake ninja-build clang-$(LLVM) lld-$(LLVM)

# On a system without this compiler, the tests that need the program are reported as skipped.
hexagon-program: needs-hexagon
	@$(INSTALL) qemu-user
	@if command -v clang++-$(LLVM) >/dev/null; then $(MAKE) -s configure-hexagon && cmake --build build/hexagon; fi

benchmarks: configure-benchmarks
	cmake --build build/benchmarks --target benchmarks/all

lint: llvm-tools configure-default configure-$(ARM_PRESET) configure-benchmarks configure-hexagon \
  build/venv/requirements-lint.txt
	@clang-format-$(LLVM) --dry-run --Werror $(SOURCES)
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	$(VENV)/python scripts/check_includes.py
	$(VENV)/python scripts/check_type_names.py
	cmake --build build --target lowbit_kernels
	cmake --build $(ARM_BUILD) --target lowbit_kernels
	for isa in dotprod i8mm; do aarch64-linux-gnu-g++ -std=c++20 -Isrc -march=armv8.2-a+dotprod+i8mm -fsyntax-only \
	  src/kernels/$$isa/kernels.cpp || exit; done
	$(VENV)/python scripts/check_isa_objects.py build $(ARM_BUILD)
	$(VENV)/python scripts/tidy.py clang-tidy-$(LLVM) build $(ARM_BUILD) build/benchmarks build/hexagon

format: llvm-tools build/venv/requirements-lint.txt
	@clang-format-$(LLVM) -i $(SOURCES)
	$(VENV)/ruff check --fix-only
	$(VENV)/ruff format

# Rewrites the parts of the manual that are generated.
docs: all build/venv/requirements-lint.txt
	$(VENV)/python scripts/write_flags_page.py build/lowbit >docs/reference/flags.md
	$(VENV)/python scripts/draw_charts.py

clean:
	rm -rf build

# For any preset: unit-tests-sanitize, unit-tests-tsan, ...
unit-tests-%: configure-%
	cmake --build --preset $*
	$(CTEST) --preset $*

configure-%: packages needs-%
	@cmake --preset $* $(CMAKE_OPTIONS) >/dev/null

packages:
	@$(INSTALL) $(BUILD_PACKAGES)

shells:
	@$(INSTALL) fish zsh

needs-clang:
	@$(INSTALL) clang
needs-sanitize needs-parsers needs-fuzz needs-tsan:
	@$(INSTALL) clang-$(LLVM) libclang-rt-$(LLVM)-dev
needs-benchmarks:
	@$(INSTALL) libbenchmark-dev

arm-programs: configure-$(ARM_PRESET)
	@$(INSTALL) qemu-user
	@scripts/arm_emulator.sh build/emulator
	cmake --build $(ARM_BUILD) --target lowbit kernels_test

llvm-tools: packages
	@$(INSTALL) clang-format-$(LLVM) clang-tidy-$(LLVM)

# The copy of a requirements file records that it is installed.
build/venv/%.txt: tests/%.txt tests/requirements.txt
	@$(INSTALL) python3-venv
	test -x $(VENV)/pip || python3 -m venv build/venv
	$(VENV)/pip install --quiet --disable-pip-version-check -r $<
	@cp $< $@

build/reference/requirements-full.txt: tests/requirements-full.txt
	scripts/reference_environment.sh $(@D) $<
	@cp $< $@
