#!/usr/bin/env bash
# Compares `quantize --size` with llama.cpp's files of the same sizes, as docs/reference/quantizing.md reports.
# Run it again to resume.
#
#     size_study.sh MODEL LLAMA_BIN DATA OUT [TYPE...]
#
# LLAMA_BIN holds llama-imatrix and llama-quantize. DATA is as for format_study.sh. Each TYPE is one of llama.cpp's, and
# sets a size. OUT gets the files, a table and an HTML report; any other GGUF file in OUT/files is scored too.
set -euo pipefail
model=$1 llama=$2 data=$3 out=$4
types=("${@:5}")
((${#types[@]} > 0)) || types=(IQ4_XS IQ3_XXS IQ2_XS)
lowbit=${LOWBIT:-$(dirname "$0")/../build/lowbit}
mkdir -p "$out/files"

# once FILE COMMAND...: runs a command that writes $out/partial.gguf, unless FILE is there.
once() {
  [[ -e $1 ]] && return
  "${@:2}"
  mv "$out/partial.gguf" "$1"
}

once "$out/f16.gguf" "$lowbit" quantize "$model" -o "$out/partial.gguf" --weights f16 --head f16
once "$out/imatrix.gguf" "$llama/llama-imatrix" -m "$out/f16.gguf" -f "$data/wiki.valid.raw" -c 512 --chunks 16 --no-ppl \
  -o "$out/partial.gguf"
for type in "${types[@]}"; do
  theirs=$out/files/$type.gguf ours=$out/files/size-of-$type.lowbit
  once "$theirs" "$llama/llama-quantize" --imatrix "$out/imatrix.gguf" "$out/f16.gguf" "$out/partial.gguf" "$type"
  [[ -e $ours ]] || "$lowbit" quantize "$model" -o "$ours" --size "$(wc -c <"$theirs")B" --calibration "$data/wiki.valid.raw"
done

rows=()
for file in "$out"/files/*.{gguf,lowbit}; do rows+=(--with "$file"); done
"$lowbit" compare "$model" "${rows[@]}" --text "$data/wiki.test.raw" --chunks 4 --no-speed --report "$out/report.html" \
  --limit 300 --question-task "$data"/arc_easy*.jsonl --question-task "$data"/piqa*.jsonl | tee "$out/table.txt"
