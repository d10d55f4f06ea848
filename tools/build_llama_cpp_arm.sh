#!/usr/bin/env bash
# Cross-builds llama.cpp for count_instructions.py: static, by the clang that builds lowbit for Arm.
#
#   build_llama_cpp_arm.sh DIR     leaves DIR/llama-neon, DIR/llama-dotprod and DIR/llama-i8mm
#
# The source is the one in $LLAMA_CPP_DIR (default: build/llama.cpp), and is fetched if it is missing.
set -euo pipefail

dir=$(realpath -m "${1:?usage: build_llama_cpp_arm.sh DIR}")
root=$(realpath "$(dirname "$0")/..")
llama_cpp=$(realpath -m "${LLAMA_CPP_DIR:-$root/build/llama.cpp}")
llvm=$("$root/scripts/llvm_version.sh")

"$root/scripts/install_packages.sh" "clang-$llvm" "lld-$llvm" g++-aarch64-linux-gnu
"$root/tools/build_llama_cpp.sh" "$llama_cpp" --source-only

# The three share a build folder, because the architecture reaches only ggml's CPU backend.
build() {
  cmake -S "$root/tools/instruction_count" -B "$dir/build" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_EXE_LINKER_FLAGS="-static -fuse-ld=lld" \
    -DCMAKE_C_COMPILER="clang-$llvm" -DCMAKE_CXX_COMPILER="clang++-$llvm" \
    -DCMAKE_{C,CXX,ASM}_COMPILER_TARGET=aarch64-linux-gnu -DLLAMA_CPP_SOURCE="$llama_cpp/src" -DGGML_CPU_ARM_ARCH="$2"
  cmake --build "$dir/build" --target llama_workload
  cp "$dir/build/llama_workload" "$dir/llama-$1"
}

build neon armv8-a
build dotprod armv8.2-a+dotprod+fp16
build i8mm armv8.2-a+dotprod+fp16+i8mm
