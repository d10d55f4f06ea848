#!/usr/bin/env bash
# Compares `make wasm` with llama.cpp's WebAssembly build, in Node, as docs/reference/platforms.md reports.
#
#     run.sh THREADS MODEL.gguf...
set -euo pipefail
here=$(realpath "$(dirname "$0")")
build=$here/../../build
llama_cpp=$(realpath -m "${LLAMA_CPP_DIR:-$build/llama.cpp}")
PATH=$build/toolchains/emscripten/bin:$PATH

"$here/../build_llama_cpp.sh" "$llama_cpp" --source-only
# llama.cpp's configuration leaves files in the current folder.
mkdir -p "$build/wasm_speed"
env -C "$build/wasm_speed" emcmake cmake -S "$here" -B . -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
  -DEMSCRIPTEN_SYSTEM_PROCESSOR=wasm32 -DLLAMA_CPP_SOURCE="$llama_cpp/src"
cmake --build "$build/wasm_speed" --target llama_speed
node "$here/compare.mjs" "$build/wasm_speed/llama_speed.cjs" "$@"
