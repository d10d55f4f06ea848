#include "convert/cache.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/error.h"
#include "convert/cache_entries.h"
#include "convert/pack.h"
#include "io/cache_folder.h"
#include "io/model_parts.h"
#include "io/repository_name.h"
#include "io/tower_source.h"
#include "model/load/tile_probe.h"
#include "model/towers/tower.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

/// Holds notices back until it is known that loading will not give them itself.
struct HeldNotices : Reporter {
  void notice(std::string_view message) override { messages.emplace_back(message); }
  void lossy_defaults(std::span<const LossyDefault> defaults) override {
    lossy.assign(defaults.begin(), defaults.end());
  }

  std::vector<std::string> messages;
  std::vector<LossyDefault> lossy;
};

bool quantizes(const PlannedMatrix& matrix) {
  return matrix.format != &matrix.rows.format() && !matrix.format->is_float();
}

/// The key has the layouts and not the target's name, so that instruction sets with the same tiles share an entry.
std::string entry_name(const CacheSource& source, const ModelPlan& plan, const Target& target) {
  std::string key = source.digest;
  for (const PlannedMatrix& matrix : plan.matrices) {
    key += fmt::format(" {} {}", matrix.format->name, to_string(target_layout(target, *matrix.format->encoding)));
  }
  return fmt::format("{}--{}-tile{}-{:016x}.lowbit", dashed_repository_of(source.path).value_or("model"),
                     plan.matrices.front().format->name, target.tile_rows,
                     Checksum().add(std::as_bytes(std::span(key))).value());
}

std::optional<Checkpoint> open_entry(const fs::path& path, Reporter& reporter) {
  if (!fs::exists(path)) return std::nullopt;
  try {
    Checkpoint entry(path);
    if (entry.packed() == nullptr) fail("{} is not a packed file", path.string());
    entry.verify_weights(reporter);
    return entry;
  } catch (const Error&) {
    reporter.notice(fmt::format("{} is damaged, so it is made again", path.string()));
    return std::nullopt;
  }
}

/// Loading reports the fault, unless it is in a part that the command does without, such as a prediction layer.
std::optional<ModelPlan> plan_if_sound(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool,
                                       Reporter& reporter) {
  try {
    return plan_model(checkpoint, options, pool, reporter);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Nothing if these options quantize nothing, or the cache cannot be written.
std::optional<Checkpoint> open_cached(const CacheSource& source, const Checkpoint& checkpoint,
                                      const LoadOptions& options, int threads, Reporter& reporter) {
  HeldNotices held;
  ThreadPool pool(threads);
  const std::optional<ModelPlan> planned = plan_if_sound(checkpoint, options, pool, held);
  if (!planned || std::ranges::none_of(planned->matrices, quantizes)) return std::nullopt;
  const ModelPlan& plan = *planned;
  const Target& target = target_named(remembered_isa(checkpoint, options, pool).name);

  std::optional<Checkpoint> entry;
  try {
    const fs::path path = cache_folder() / entry_name(source, plan, target);
    prune_cache(path, plan.matrix_bytes());
    entry = open_entry(path, reporter);
    if (!entry) {
      fs::create_directories(path.parent_path());
      const size_t bytes = pack_model(checkpoint, plan, target, path, pool, reporter);
      entry.emplace(path);
      held.notice(fmt::format("a packed copy ({:.0f} MB) is kept for later starts; lowbit list shows it",
                              static_cast<double>(bytes) / 1e6));
    }
    mark_cache_entry_used(path, source);
  } catch (const std::runtime_error& error) {
    // If the model is at fault, loading will say so.
    reporter.notice(fmt::format("the packed weights cannot be cached, so each start packs them: {}", error.what()));
    return std::nullopt;
  }
  for (const std::string& message : held.messages) reporter.notice(message);
  reporter.lossy_defaults(held.lossy);
  return entry;
}

}  // namespace

Checkpoint open_through_cache(std::string_view model, const fs::path& path, LoadOptions& options, int threads,
                              Reporter& reporter) {
  if (path == model || !dashed_repository_of(path)) return open_whole_model(path);
  // The digest is taken before the files are read, so an edit in between gives an entry that no later start uses.
  const CacheSource source(path);
  Checkpoint checkpoint = open_whole_model(path);
  std::optional<Checkpoint> cached = open_cached(source, checkpoint, options, threads, reporter);
  if (!cached) return checkpoint;
  // The entry has no vision tower, so that a use of text alone never pays for packing one.
  cached->set_tower_source(checkpoint.tower_source());
  options.tower_weights = tower_weights(options);
  options.weights = options.head = "keep";
  options.tensors.clear();
  return std::move(*cached);
}

}  // namespace lowbit
