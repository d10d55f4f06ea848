// node compare.mjs LLAMA_SPEED THREADS MODEL.gguf...: tokens a second of both engines, as the median of rounds in turn.
import { execFileSync } from "node:child_process";

import { Model } from "../../build/wasm/lowbit.mjs";

const [peer, threads, ...files] = process.argv.slice(2);
const [PROMPT, REPLY, ROUNDS] = [128, 32, 3];

/** Each pass has another prompt, so that none is in the cache. The first gives V8 time to optimize. */
async function lowbitSeconds(file) {
  const model = await Model.load(file, { threads: Number(threads), speculation: "none" });
  const options = { maxTokens: REPLY + 1, temperature: 0, ignoreStopTokens: true };
  let reply;
  for (const token of [100, 101]) reply = await model.complete(new Array(PROMPT).fill(token), options).reply;
  model.close();
  return [reply.prefillSeconds, reply.decodeSeconds];
}

function llamaSeconds(file, flashAttention) {
  return execFileSync(process.execPath, [peer, file, threads, PROMPT, REPLY, flashAttention]).toString().split(" ").map(Number);
}

for (const file of files) {
  const rounds = [];
  while (rounds.length < ROUNDS) rounds.push([await lowbitSeconds(file), llamaSeconds(file, 0), llamaSeconds(file, 1)]);
  for (const [phase, [name, tokens]] of Object.entries({ prefill: PROMPT, decode: REPLY }).entries()) {
    const rate = (engine) => tokens / rounds.map((round) => round[engine][phase]).sort((a, b) => a - b)[ROUNDS >> 1];
    const [ours, theirs] = [rate(0), Math.max(rate(1), rate(2))];
    console.log(`${file} ${name}: lowbit ${ours.toFixed(1)}, llama.cpp ${theirs.toFixed(1)}, ${(ours / theirs).toFixed(2)}x`);
  }
}
