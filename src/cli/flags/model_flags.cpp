#include "cli/flags/model_flags.h"

#include <algorithm>
#include <vector>

#include <fmt/ranges.h>

#include "cli/model_too_large.h"
#include "cli/running_models.h"
#include "cli/terminal/terminal.h"
#include "convert/cache.h"
#include "engine/notices.h"
#include "io/locate.h"
#include "io/model_parts.h"
#include "io/tower_source.h"
#include "kernels/isa.h"
#include "lab/quantize/tile_file.h"
#include "model/load/format_policy.h"
#include "model/load/read_spec.h"
#include "model/towers/tower_design.h"
#include "ops/state/cache_format.h"
#include "text/known_faults.h"

namespace lowbit {

void ModelFlags::declare_name(Options& options) {
  options.operand("MODEL,-m,--model,-hf", "PATH|NAME", name,
                  "A file, a folder, owner/name on the Hugging Face hub, or a short name; see lowbit help models");
}

void ModelFlags::declare(Options& options) {
  declare_name(options);
  declare_running(options);
}

void ModelFlags::declare_running(Options& options) {
  options.group("Loading a model", [&] {
    options.count("-t,--threads", threads, {1, kMostThreads}, "Threads (default: one per core)");
    options.text("--isa", "NAME", load.isa, "Instruction set (default: the quickest; see inspect)");
    options.add({"--lora,--lora-scaled", "PATH[:SCALE]", "A LoRA adapter, as a PEFT folder or GGUF; may be repeated",
                 [this](const std::string& value) { load.adapters.push_back(AdapterOption::parse(value)); }});
    declare_settings(options);
  });
}

void ModelFlags::declare_settings(Options& options) {
  options.group("Loading a model", [&] {
    options.count("-c,--ctx-size", context.length, {0, kMostTokens},
                  "Size of the context, in tokens (default: the model's own; in eval, 512)");
    options.count("-tb,--threads-batch", prefill_threads, {1, kMostThreads}, "Threads for prefill (default: as -t)");
    options.count("-b,--batch-size", context.batch, {1, kMostTokens},
                  "Most tokens computed in one step (default: chosen by lowbit)");
    options.text("--weights", "FORMAT", load.weights,
                 "Quantize the weights on loading, as with q4_k or iq4_nl, or keep them (default: q8_0 for a chat "
                 "model's folder of floats, and otherwise keep)");
    options.text("--head", "FORMAT", load.head,
                 "Format of the embeddings and the output head (default: q8_0 if the weights are quantized)");
    options.text("--screen-head", "FORMAT", load.screen_head,
                 "Decode faster by finding the best logits with a coarse copy of the head, such as q4_0");
    declare_tensors(options);
    declare_no_mtp(options);
    options.text(
        "--activations", "FORMAT", load.activations,
        "Format of activations; f32 leaves them unrounded (default: auto, which is int8 for quantized weights)");
    options.text("--ternary-kernel", "NAME", load.ternary_kernel,
                 "The kernel for ternary weights: auto, i2_s, tl1, tl2 or popcount");
    options.text("--tuning", "CHOICES", load.tuning,
                 "auto, off, or the autotuner's choices to fix, as in streams=1,prefetch=4096 (default: "
                 "$LOWBIT_TUNING, or auto)");
    declare_cache(options);
  });
}

void ModelFlags::declare_tensors(Options& options) {
  options.add({"--tensor,--tensor-type", "PATTERN=FORMAT",
               "Format of the matrices whose names contain PATTERN, as in ffn_down=q8_0; may be repeated",
               [this](const std::string& value) {
                 const size_t equals = value.rfind('=');
                 if (equals == 0 || equals == std::string::npos) {
                   throw UsageError(
                       fmt::format("--tensor takes PATTERN=FORMAT, as in ffn_down=q8_0, not \"{}\"", value));
                 }
                 load.tensors.push_back({value.substr(0, equals), value.substr(equals + 1)});
               }});
}

void ModelFlags::declare_no_mtp(Options& options) {
  options.flag("--no-mtp", load.omits_prediction_layer, "Leave out the model's prediction layer, which drafts tokens");
}

void ModelFlags::declare_tower(Options& options) {
  options.group("Vision tower", [&] {
    options.operand("--mmproj,-mm", "FILE", mmproj, "A GGUF model's vision tower (default: the mmproj file beside it)");
    options.text("--tower-weights", "FORMAT", load.tower_weights,
                 "Format of the vision tower (default: as --weights, in 8 bits at least)");
  });
}

void ModelFlags::declare_cache(Options& options) {
  const auto take = [this](std::string kv) {
    context.kv = std::move(kv);
    kv_given = true;
  };
  // Without a comma, the one format applies to both keys and values.
  const auto keys = [this] { return context.kv.substr(0, context.kv.find(',')); };
  const auto values = [this] { return context.kv.substr(context.kv.find(',') + 1); };
  options.add({"--kv", "FORMAT", "Format of the KV cache, or KEYS,VALUES (default: f16)", take});
  options.add({"-ctk,--cache-type-k", "FORMAT", "Format of the KV cache's keys",
               [=](const std::string& format) { take(format + ',' + values()); }});
  options.add({"-ctv,--cache-type-v", "FORMAT", "Format of the KV cache's values",
               [=](const std::string& format) { take(keys() + ',' + format); }});
  options.text("--queries", "FORMAT", context.queries, "Format of attention's queries (default: follows the keys)");
  options.flag("--rotate-keys", context.rotate_keys, "Rotate keys and queries by a Hadamard matrix before rounding");
}

void ModelFlags::check() const {
  isa_named(load.isa);
  TuningOptions::named(load.tuning);
  CacheFormats::named(context.kv, context.queries, context.rotate_keys);
  const FormatPolicy checked(load, false);
  const FormatPolicy for_tower({.weights = load.tower_weights.value_or("")}, false);
  if (mmproj && !std::filesystem::exists(*mmproj)) fail("{} does not exist; check the path after --mmproj", *mmproj);
}

std::filesystem::path ModelFlags::locate(Parts parts) const {
  if (name.empty()) throw UsageError("name a MODEL, such as smollm2; lowbit help models shows the ways");
  // A wrong name is refused before a download, not after it.
  check();
  DownloadReporter reporter;
  std::filesystem::path path =
      locate_model(name, parts, download_check(parts == Parts::text_only ? ModelUse::tokenize : use), reporter);
  refuse_tile_file(path);
  return path;
}

void ModelFlags::use_named_tower(Checkpoint& checkpoint) const {
  if (!mmproj) return;
  checkpoint.set_tower_source(TowerSource(*mmproj));
  TowerDesign::read(Checkpoint(*mmproj, Parts::text_only)).check_serves(read_settings(checkpoint).spec);
}

Checkpoint ModelFlags::open(Parts parts, Reporter& reporter) const {
  Checkpoint checkpoint = open_whole_model(locate(parts), parts);
  use_named_tower(checkpoint);
  announce_repairs(checkpoint.metadata(), reporter);
  return checkpoint;
}

Checkpoint ModelFlags::open_to_run(const std::filesystem::path& path, Reporter& reporter) {
  Checkpoint checkpoint = open_through_cache(name, path, load, static_cast<int>(threads), reporter);
  use_named_tower(checkpoint);
  announce_repairs(checkpoint.metadata(), reporter);
  return checkpoint;
}

std::shared_ptr<const LoadedModel> ModelFlags::load_model(const Checkpoint& checkpoint,
                                                          std::shared_ptr<const ModelText> text,
                                                          Reporter& reporter) const {
  LoadOptions options = load;
  options.omits_prediction_layer |= !loads_prediction_layer;
  struct Listed {
    LoadedModel model;
    std::optional<RunningEntry> entry{};
  };
  try {
    const std::shared_ptr<Listed> listed(
        new Listed{{checkpoint, std::move(text), options, static_cast<int>(threads), reporter}});
    listed->entry.emplace(name, listed->model.model().weight_bytes());
    return {listed, &listed->model};
  } catch (const OutOfMemory& error) {
    throw ModelTooLarge(error, name, checkpoint, options);
  }
}

void ModelFlags::require_text_generator(const Checkpoint& checkpoint) const {
  const ModelSpec spec = read_settings(checkpoint).spec;
  if (!spec.pools()) return;
  if (spec.embedder && spec.embedder->reranks)
    fail("{0} is a reranker, so it writes no text; use lowbit rerank {0} -q QUERY -p DOCUMENT", name);
  fail("{0} is an embedder, so it writes no text; use lowbit embed {0} -p TEXT", name);
}

EngineOptions ModelFlags::engine_options() const {
  return {static_cast<int>(threads), static_cast<int>(prefill_threads), context};
}

void ModelFlags::announce(const Engine& engine, Reporter& reporter) const {
  announce_settings(engine.context(), context, {engine.loaded().rounds_activations_by_default(), !kv_given}, reporter);
}

}  // namespace lowbit
