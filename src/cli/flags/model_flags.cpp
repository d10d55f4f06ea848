#include "cli/flags/model_flags.h"

#include <algorithm>
#include <vector>

#include <fmt/ranges.h>

#include "cli/terminal/terminal.h"
#include "convert/cache.h"
#include "engine/notices.h"
#include "io/locate.h"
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
                  "A GGUF or packed file, a Hugging Face folder, or owner/name[:file or tag]");
}

void ModelFlags::declare(Options& options) {
  declare_name(options);
  declare_running(options);
}

void ModelFlags::declare_running(Options& options) {
  options.count("-t,--threads", threads, {1, kMostThreads}, "Threads (default: one per core)");
  options.text("--isa", "NAME", load.isa, "Instruction set (default: the quickest; see inspect)");
  options.add({"--lora,--lora-scaled", "PATH[:SCALE]", "A LoRA adapter, as a PEFT folder or GGUF; may be repeated",
               [this](const std::string& value) { load.adapters.push_back(AdapterOption::parse(value)); }});
  declare_settings(options);
}

void ModelFlags::declare_settings(Options& options) {
  options.count("-c,--ctx-size", context.length, {0, kMostTokens},
                "Most tokens in a sequence (default: the model's; 512 for perplexity)");
  options.count("-tb,--threads-batch", prefill_threads, {1, kMostThreads}, "Threads for prefill (default: as -t)");
  options.count("-b,--batch-size", context.batch, {1, kMostTokens}, "Most rows computed at once");
  options.text("--weights", "FORMAT", load.weights, "Quantize weights on loading, or keep (default: q8_0 for floats)");
  options.text("--head", "FORMAT", load.head, "Format of the embeddings and the output head");
  options.text("--screen-head", "FORMAT", load.screen_head,
               "Decode faster: find the best logits with a copy of the head in q4_0, say");
  declare_tensors(options);
  declare_no_mtp(options);
  options.text("--activations", "FORMAT", load.activations, "Format of activations (default: 8 bits, in groups)");
  options.text("--ternary-kernel", "NAME", load.ternary_kernel, "auto, i2_s, tl1, tl2 or popcount");
  options.text("--tuning", "CHOICES", load.tuning, "auto, off, or choices to fix, as in streams=1,prefetch=4096");
  declare_cache(options);
}

void ModelFlags::declare_tensors(Options& options) {
  options.add({"--tensor,--tensor-type", "PATTERN=FORMAT", "Format of the matrices so named; may be repeated",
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
  options.operand("--mmproj,-mm", "FILE", mmproj, "A GGUF model's vision tower (default: the mmproj file beside it)");
  options.text("--tower-weights", "FORMAT", load.tower_weights,
               "Format of the vision tower (default: as --weights, in 8 bits at least)");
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
  options.add({"-ctk,--cache-type-k", "FORMAT", "Format of its keys",
               [=](const std::string& format) { take(format + ',' + values()); }});
  options.add({"-ctv,--cache-type-v", "FORMAT", "Format of its values",
               [=](const std::string& format) { take(keys() + ',' + format); }});
  options.text("--queries", "FORMAT", context.queries, "Format of attention's queries (default: follows the keys)");
  options.flag("--rotate-keys", context.rotate_keys, "Turn keys and queries by a Hadamard matrix before rounding");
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
  if (name.empty()) throw UsageError("name a MODEL: a GGUF file, a Hugging Face folder, or owner/name on the hub");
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
  Checkpoint checkpoint(locate(parts), parts);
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
  return std::make_shared<const LoadedModel>(checkpoint, std::move(text), options, static_cast<int>(threads), reporter);
}

EngineOptions ModelFlags::engine_options() const {
  return {static_cast<int>(threads), static_cast<int>(prefill_threads), context};
}

void ModelFlags::announce(const Engine& engine, Reporter& reporter) const {
  announce_settings(engine.context(), context, {engine.loaded().rounds_activations_by_default(), !kv_given}, reporter);
}

}  // namespace lowbit
