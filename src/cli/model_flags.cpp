#include "cli/model_flags.h"

#include <algorithm>
#include <vector>

#include <fmt/ranges.h>

#include "base/names.h"
#include "cli/terminal.h"
#include "engine/packed/cache.h"
#include "io/locate.h"
#include "kernels/isa.h"
#include "model/format_policy.h"
#include "ops/kv_cache.h"
#include "quantize/tile_file.h"
#include "text/known_faults.h"

namespace lowbit {

void ModelFlags::declare_name(Options& options) {
  options.text("MODEL,-m,--model,-hf", "PATH|NAME", name,
               "A GGUF or packed file, a Hugging Face folder, or owner/name[:file or tag]");
}

void ModelFlags::declare(Options& options) {
  declare_name(options);
  options.count("-t,--threads", threads, {1, 1024}, "Threads (default: one per core)");
  options.count("-c,--ctx-size", context.length, {0, kMostTokens},
                "Most tokens in a sequence (default: the model's; 512 in eval)");
  options.count("-b,--batch-size", context.batch, {1, kMostTokens}, "Most rows computed at once");
  options.text("--isa", "NAME", load.isa, "Instruction set (default: the best; see inspect)");
  options.text("--weights", "FORMAT", load.weights, "Quantize weights on loading, or keep (default: q8_0 for floats)");
  options.text("--head", "FORMAT", load.head, "Format of the embeddings and the output head");
  options.text("--activations", "FORMAT", load.activations, "auto (8 bits, in the weights' groups), f32, int8 or int4");
  options.text("--ternary-kernel", "NAME", load.ternary_kernel, "auto, i2_s, tl1, tl2 or popcount");
  options.add({"--kv,-ctk,-ctv,--cache-type-k,--cache-type-v", "FORMAT", "KV cache: f32, f16 (default) or q8_0",
               [this](const std::string& value) {
                 const std::string format = lower_case(value);
                 if (kv_given && format != context.kv) {
                   throw UsageError(
                       fmt::format("keys and values share one format: choose {} or {}", context.kv, format));
                 }
                 context.kv = format;
                 kv_given = true;
               }});
}

std::filesystem::path ModelFlags::locate(Parts parts) const {
  if (name.empty()) throw UsageError("name a MODEL: a GGUF file, a Hugging Face folder, or owner/name on the hub");
  // A wrong name is refused before a download, not after it.
  cache_kernels(isa_named(load.isa), context.kv);
  const FormatPolicy checked(load, false);
  DownloadReporter reporter;
  std::filesystem::path path = locate_model(name, parts, reporter);
  refuse_tile_file(path);
  return path;
}

Checkpoint ModelFlags::open(Parts parts, Reporter& reporter) const {
  Checkpoint checkpoint(locate(parts), parts);
  announce_repairs(checkpoint.metadata(), reporter);
  return checkpoint;
}

Checkpoint ModelFlags::open_to_run(const std::filesystem::path& path, Reporter& reporter) {
  Checkpoint source(path);
  announce_repairs(source.metadata(), reporter);
  if (path == name) return source;
  std::optional<Checkpoint> cached = open_cached(name, source, load, static_cast<int>(threads), reporter);
  if (!cached) return source;
  load.weights = load.head = "keep";
  return std::move(*cached);
}

Runtime::Runtime(const Checkpoint& checkpoint, const ModelFlags& flags, Reporter& reporter)
    : pool(static_cast<int>(flags.threads)),
      model(checkpoint, flags.load, pool, reporter),
      context(model, pool, flags.context) {}

void Runtime::announce(const ModelFlags& flags, Reporter& reporter) const {
  const auto takes_int8 = [](const TensorReport& tensor) { return tensor.activations.starts_with("int8"); };
  std::vector<std::string> rounded;
  std::vector<std::string> remedies;
  if (flags.load.activations.empty() && std::ranges::any_of(model.tensors(), takes_int8)) {
    rounded.emplace_back("activations to int8");
    remedies.emplace_back("--activations f32");
  }
  if (!flags.kv_given) {
    rounded.push_back(fmt::format("the KV cache to {}", context.kv_format()));
    remedies.emplace_back("--kv f32");
  }
  if (!rounded.empty()) {
    reporter.notice(fmt::format("rounding {}; {} avoids that", fmt::join(rounded, " and "), fmt::join(remedies, " ")));
  }
  if (const size_t trained = model.spec().trained_context; context.max_length() > trained) {
    reporter.notice(fmt::format(
        "a context of {} tokens is more than the {} that the model was trained for; expect worse results past those",
        context.max_length(), trained));
  }
}

}  // namespace lowbit
