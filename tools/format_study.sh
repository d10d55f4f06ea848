#!/usr/bin/env bash
# Repeats the study in docs/reference/format-study.md, which takes over an hour on two cores. Run it again to resume.
#
#     format_study.sh DATA OUT
#
# DATA holds WikiText-2's wiki.test.raw and wiki.valid.raw, and ARC-Easy and PIQA as arc_easy*.jsonl and piqa*.jsonl.
# OUT gets a table and an HTML report for each part.
set -euo pipefail
data=$1 out=$2
lowbit=${LOWBIT:-$(dirname "$0")/../build/lowbit}
model=HuggingFaceTB/SmolLM2-360M-Instruct
chunks=4
methods=(--calibration "$data/wiki.valid.raw" --calibration-tokens 2048)
mkdir -p "$out"

part() {
  "$lowbit" compare $model --text "$data/wiki.test.raw" --chunks "$chunks" --no-speed --report "$out/$1.html" "${@:2}" >"$out/$1.txt"
}

part 8-bit --formats int8,hif8-scaled,mxfp8 --setting w,a,wa --row weights=int8,activations=hif8
part cache --formats hif4,nvfp4,mxfp4,int4 --setting kv
part rotated-cache --formats hif4,nvfp4,mxfp4,int4 --setting kv --rotate-keys
part 4-bit-methods --formats hif4,nvfp4,mxfp4,int4 --setting wa,wakv --method rtn,smoothquant,svdquant,gptq "${methods[@]}"
part 8-bit-methods --formats int8,hif8-scaled,mxfp8 --setting wa --method rtn,smoothquant,svdquant,gptq "${methods[@]}"
part tasks --formats hif4,nvfp4,mxfp4 --setting wa --limit 300 \
  --question-task "$data"/arc_easy*.jsonl --question-task "$data"/piqa*.jsonl
model=HuggingFaceTB/SmolLM2-1.7B-Instruct chunks=8 part larger-model --formats hif4,nvfp4,mxfp4 --setting wa,kv
for kv in f16 hif4 nvfp4 mxfp4 int4; do
  "$lowbit" eval $model --retrieval -c 2048 --limit 4 --kv $kv >"$out/retrieval-$kv.txt"
done
