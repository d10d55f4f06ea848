# Builds for other systems, which docs/reference/platforms.md describes. The Makefile includes this.

.PHONY: windows wasm macos package android android-aar check-ports needs-cross needs-aarch64
.PHONY: needs-windows needs-emscripten needs-macos needs-linux-x86_64 needs-linux-aarch64 needs-android needs-android-ndk

TOOLCHAINS = build/toolchains
ARM_RUNTIME = $(TOOLCHAINS)/arm-runtime/complete
ZIG = $(TOOLCHAINS)/zig/complete
ARCHITECTURES = x86_64 aarch64
WITH_EMSCRIPTEN = PATH="$(CURDIR)/$(TOOLCHAINS)/emscripten/bin:$$PATH"
# On a Mac, the default build is the macOS build.
MACOS_PRESET = $(if $(filter Darwin,$(shell uname)),default,macos)

windows: configure-windows
	cmake --build build/windows --target products
	cpack --config build/windows/CPackConfig.cmake -G ZIP -B build/package

wasm: packages needs-emscripten
	$(WITH_EMSCRIPTEN) cmake --preset emscripten $(CMAKE_OPTIONS) >/dev/null
	$(WITH_EMSCRIPTEN) cmake --build build/emscripten --target js/all
	cmake --install build/emscripten --prefix build/wasm >/dev/null

macos: configure-$(MACOS_PRESET)
	cmake --build $(if $(filter default,$(MACOS_PRESET)),build,build/macos) --target products
	$(if $(filter macos,$(MACOS_PRESET)),cpack --config build/macos/CPackConfig.cmake -G TGZ -B build/package)

package: $(ARCHITECTURES:%=package-%)

.PRECIOUS: build/venv/%.txt
package-%: configure-linux-% build/venv/requirements-package.txt
	@$(INSTALL) dpkg-dev file
	cmake --build build/linux-$* --target products
	cpack --config build/linux-$*/CPackConfig.cmake -G "TGZ;DEB" -B build/package
	$(VENV)/python scripts/manylinux_wheel.py build/linux-$* $* build/package

android: configure-android
	cmake --build build/android --target lowbit

android-aar: configure-android-ndk
	cmake --build build/android-ndk --target lowbit_java products
	python3 scripts/android_archive.py build/android-ndk build/package/lowbit.aar

# The ports' own folders need none of the libraries, so they compile in a moment.
CHECK_PORT = -std=c++20 -I. -I$(CURDIR)/src -fsyntax-only -Wall -Wextra -Wshadow -Werror
TIDY = clang-tidy-$(LLVM) --quiet
MINGW_HEADERS = $(shell x86_64-w64-mingw32-g++-posix -print-file-name=include/c++)
check-ports: needs-windows needs-emscripten llvm-tools
	@mkdir -p build/ports
	printf '#include "%s"\n' src/os/*.cpp src/os/windows/*.cpp >build/ports/windows.cpp
	x86_64-w64-mingw32-g++-posix $(CHECK_PORT) -D_WIN32_WINNT=0x0A00 build/ports/windows.cpp
	$(TIDY) build/ports/windows.cpp -- $(CHECK_PORT) -D_WIN32_WINNT=0x0A00 --target=x86_64-w64-mingw32 \
	  -isystem $(MINGW_HEADERS) -isystem $(MINGW_HEADERS)/x86_64-w64-mingw32
	printf '#include "%s"\n' src/os/*.cpp src/os/wasm/*.cpp src/os/posix/environment.cpp src/os/posix/file.cpp \
	  >build/ports/wasm.cpp
	$(WITH_EMSCRIPTEN) em++ $(CHECK_PORT) build/ports/wasm.cpp
	test ! -d $(TOOLCHAINS)/emscripten || \
	$(TIDY) build/ports/wasm.cpp js/bridge.cpp src/kernels/simd128/kernels.cpp src/kernels/relaxed/kernels.cpp -- \
	  -std=c++20 -I. -I$(CURDIR)/src -Iinclude -pthread -msimd128 -mrelaxed-simd --target=wasm32-unknown-emscripten \
	  --sysroot=$$($(WITH_EMSCRIPTEN) em-config CACHE)/sysroot -Xclang -iwithsysroot/include/compat -idirafter /usr/include

needs-cross:
	@$(INSTALL) dpkg-dev make perl
needs-windows: needs-cross
	@$(INSTALL) g++-mingw-w64-x86-64-posix
needs-macos needs-linux-x86_64: needs-cross $(ZIG)
needs-linux-aarch64: needs-cross $(ZIG) $(ARM_RUNTIME)
needs-aarch64 needs-android: needs-cross $(ARM_RUNTIME)
	@$(INSTALL) g++-aarch64-linux-gnu clang-$(LLVM) lld-$(LLVM)
needs-android-ndk: needs-cross
	@test -n "$$ANDROID_NDK_HOME" || { echo "Set ANDROID_NDK_HOME to the folder of Android's NDK." >&2; exit 1; }
	@$(INSTALL) default-jdk-headless

# Debian's own Emscripten compiles src/os, but `make wasm` and clang-tidy need version 4.
needs-emscripten: needs-cross
	@$(WITH_EMSCRIPTEN) sh -c 'command -v em++' >/dev/null || if command -v micromamba >/dev/null; then \
	  micromamba create --quiet --yes --prefix $(CURDIR)/$(TOOLCHAINS)/emscripten --channel conda-forge emscripten=4.0.9; \
	else $(INSTALL) emscripten; fi

$(ARM_RUNTIME): scripts/arm_runtime.sh
	scripts/arm_runtime.sh $(@D)
	@touch $@

$(ZIG):
	@$(INSTALL) python3-venv
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile ziglang==0.17.1
	@touch $@
