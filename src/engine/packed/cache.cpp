#include "engine/packed/cache.h"

#include <algorithm>
#include <cstdlib>

#include <unistd.h>

#include "base/checksum.h"
#include "base/error.h"
#include "engine/packed/pack.h"
#include "io/packed/packed_file.h"
#include "kernels/isa.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

/// Raise it when a quantizer comes to give other bytes.
constexpr int kQuantizersVersion = 1;

/// Holds notices back until it is known that loading will not give them itself.
struct HeldNotices : Reporter {
  void notice(std::string_view message) override { messages.emplace_back(message); }

  std::vector<std::string> messages;
};

bool quantizes(const PlannedMatrix& matrix) {
  return matrix.format != &matrix.rows.format() && !matrix.format->is_float();
}

/// "owner--name--q8_0-avx2-KEY.lowbit". The hub allows no "--" in a name.
std::string entry_name(std::string_view model, const Checkpoint& source, const ModelPlan& plan, const Target& target) {
  // A path in the hub's cache names the revision, and the file.
  std::string key = fmt::format("{} {} {}", fs::absolute(source.path()).native(), kPackedVersion, kQuantizersVersion);
  for (const PlannedMatrix& matrix : plan.matrices) {
    key += fmt::format(" {} {}", matrix.format->name, to_string(target_layout(target, *matrix.format->encoding)));
  }
  std::string repository(model.substr(0, model.find(':')));
  if (const size_t slash = repository.find('/'); slash != std::string::npos) repository.replace(slash, 1, "--");
  std::ranges::replace(repository, '/', '_');
  return fmt::format("{}--{}-{}-{:016x}.lowbit", repository, plan.matrices.front().format->name, target.name,
                     Checksum().add(std::as_bytes(std::span(key))).value());
}

std::string model_of(const std::string& entry) {
  std::string model = entry.substr(0, entry.rfind("--"));
  if (const size_t dashes = model.find("--"); dashes != std::string::npos) model.replace(dashes, 2, "/");
  return model;
}

/// An entry bears its source's time. Reading it all at every start would undo the gain, so it is verified only when
/// that time shows that something has written to it.
fs::file_time_type stamp_of(const Checkpoint& source) {
  return fs::last_write_time(source.container() == Container::gguf ? source.path() : source.path() / "config.json");
}

std::optional<Checkpoint> open_entry(const fs::path& path, const Checkpoint& source, Reporter& reporter) {
  std::error_code error;
  const fs::file_time_type written = fs::last_write_time(path, error);
  if (error) return std::nullopt;
  try {
    Checkpoint entry(path);
    if (entry.packed() == nullptr) fail("{} is not a packed file", path.native());
    if (written != stamp_of(source)) {
      entry.packed()->verify(reporter);
      fs::last_write_time(path, stamp_of(source), error);
    }
    return entry;
  } catch (const Error&) {
    reporter.notice(fmt::format("{} is damaged, so it is made again", path.native()));
    return std::nullopt;
  }
}

uint64_t bytes_under(const fs::path& folder) {
  uint64_t bytes = 0;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder)) {
    if (file.is_regular_file()) bytes += file.file_size();
  }
  return bytes;
}

/// Empty if the variable is not set.
fs::path folder_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

/// Nothing if these options quantize nothing, or the cache cannot be written.
std::optional<Checkpoint> open_cached(std::string_view model, const Checkpoint& source, const LoadOptions& options,
                                      int threads, Reporter& reporter) {
  HeldNotices held;
  ThreadPool pool(threads);
  const ModelPlan plan = plan_model(source, options, pool, held);
  if (std::ranges::none_of(plan.matrices, quantizes)) return std::nullopt;
  const Target& target = target_named(isa_named(options.isa).name);

  std::optional<Checkpoint> entry;
  try {
    const fs::path path = cache_folder() / entry_name(model, source, plan, target);
    entry = open_entry(path, source, reporter);
    if (!entry) {
      fs::create_directories(path.parent_path());
      const size_t bytes = pack_model(source, plan, target, path, pool, reporter);
      std::error_code ignored;
      fs::last_write_time(path, stamp_of(source), ignored);
      entry.emplace(path);
      held.notice(fmt::format("the packed weights ({} MB) are kept for later starts in {}; see lowbit cache list",
                              bytes / 1000000, path.native()));
    }
  } catch (const std::runtime_error& error) {
    // If the model is at fault, loading will say so.
    reporter.notice(fmt::format("the packed weights cannot be cached, so each start packs them: {}", error.what()));
    return std::nullopt;
  }
  for (const std::string& message : held.messages) reporter.notice(message);
  return entry;
}

}  // namespace

fs::path cache_folder() {
  if (fs::path chosen = folder_in("LOWBIT_CACHE"); !chosen.empty()) return chosen;
  if (const fs::path caches = folder_in("XDG_CACHE_HOME"); !caches.empty()) return caches / "lowbit";
  const fs::path home = folder_in("HOME");
  // Android's shell has no home, or one that it cannot write to.
  if (!folder_in("ANDROID_ROOT").empty() && access(home.c_str(), W_OK) != 0) return "/data/local/tmp/lowbit-cache";
  if (!home.empty()) return home / ".cache/lowbit";
  fail("there is no home folder to keep packed models in; set LOWBIT_CACHE");
}

std::vector<CacheEntry> list_cache() {
  std::vector<CacheEntry> entries;
  const fs::path folder = cache_folder();
  if (!fs::is_directory(folder)) return entries;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    const std::string name = file.path().filename();
    const bool is_entry = name.ends_with(".lowbit") && name.find("--") != std::string::npos;
    const bool is_unfinished = name.starts_with("lowbit-") && name.ends_with(".partial");
    if (is_unfinished && file.is_directory()) entries.push_back({"", file.path(), bytes_under(file.path())});
    if (!file.is_regular_file() || !(is_entry || is_unfinished)) continue;
    entries.push_back({is_entry ? model_of(name) : "", file.path(), file.file_size()});
  }
  std::ranges::sort(entries, {}, &CacheEntry::path);
  return entries;
}

Checkpoint open_through_cache(std::string_view model, const fs::path& path, LoadOptions& options, int threads,
                              Reporter& reporter) {
  Checkpoint source(path);
  if (path == model) return source;
  std::optional<Checkpoint> cached = open_cached(model, source, options, threads, reporter);
  if (!cached) return source;
  options.weights = options.head = "keep";
  options.tensors.clear();
  return std::move(*cached);
}

}  // namespace lowbit
