#include "cli/model_flags.h"

#include <fmt/core.h>

#include "cli/terminal.h"
#include "engine/packed/cache.h"
#include "io/locate.h"
#include "kernels/isa.h"
#include "quantize/tile_file.h"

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
  options.text("--activations", "FORMAT", load.activations, "f32, in place of int8 against integer weights");
  options.add({"--kv,-ctk,-ctv,--cache-type-k,--cache-type-v", "FORMAT", "KV cache: f32, f16 (default) or q8_0",
               [this, given = false](const std::string& format) mutable {
                 if (given && format != context.kv) {
                   throw UsageError(
                       fmt::format("keys and values share one format: choose {} or {}", context.kv, format));
                 }
                 context.kv = format;
                 given = true;
               }});
}

std::filesystem::path ModelFlags::locate(Parts parts) const {
  if (name.empty()) throw UsageError("name a MODEL: a GGUF file, a Hugging Face folder, or owner/name on the hub");
  // A wrong --isa is refused before a download, not after it.
  isa_named(load.isa);
  DownloadReporter reporter;
  std::filesystem::path path = locate_model(name, parts, reporter);
  refuse_tile_file(path);
  return path;
}

Checkpoint ModelFlags::open_to_run(const std::filesystem::path& path, Reporter& reporter) {
  Checkpoint source(path);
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

}  // namespace lowbit
