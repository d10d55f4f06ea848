#include "io/hub/hub.h"

#include <algorithm>

#include "formats/format.h"
#include "io/folder_files.h"
#include "io/gguf_types.h"
#include "io/hub/cache.h"
#include "io/hub/client.h"
#include "io/hub/gguf_outline.h"
#include "io/hub/plan.h"
#include "io/hub/snapshot_writer.h"
#include "os/file.h"

namespace lowbit::hub {
namespace {

namespace fs = std::filesystem;

/// Configs, tokenizers and indexes are read whole. The largest tokenizers are a quarter of this.
constexpr uint64_t kLargestSmallFile = 128'000'000;

std::string explain_disk_error(const fs::filesystem_error& error) {
  const bool is_full = os::means_no_space(error.code());
  return fmt::format("cannot use the model cache at {}: {}; {}set HF_HOME to another folder", error.path1().string(),
                     error.code().message(), is_full ? "free some space on the disk, or " : "");
}

/// One search for one model, in the cache and on the hub.
class Search {
 public:
  Search(const Name& name, Parts parts, const DownloadCheck& check, Reporter& reporter)
      : name_(name),
        parts_(parts),
        check_(check),
        reporter_(reporter),
        settings_(Settings::from_environment()),
        cache_(settings_.cache, name.repository) {}

  fs::path locate() const {
    if (const auto path = find_complete()) return *path;
    const std::optional<Snapshot> usable = find_usable();
    try {
      return download(usable);
    } catch (const Unavailable& error) {
      if (!usable) throw;
      return make_do_with(*usable, error.what());
    } catch (const fs::filesystem_error& error) {
      if (!usable) throw;
      return make_do_with(*usable, explain_disk_error(error));
    }
  }

  fs::path pull() const { return download(std::nullopt); }

  std::optional<fs::path> find_cached() const {
    const std::optional<Snapshot> usable = find_usable();
    return usable ? std::optional(path_of(usable->commit, usable->plan)) : std::nullopt;
  }

 private:
  struct Snapshot {
    std::string commit;
    Plan plan;
  };

  /// The revision as it was last fetched, if the hub would add nothing to it.
  std::optional<fs::path> find_complete() const {
    const auto commit = cache_.commit_of(name_.revision);
    if (!commit) return std::nullopt;
    const auto listed = cache_.files_listed(*commit);
    const auto plan = plan_from_cache(*commit, listed);
    if (!plan || !(listed || is_evidently_complete(*commit, *plan))) return std::nullopt;
    return path_of(*commit, *plan);
  }

  /// Any snapshot that can be loaded, though it may lack a file.
  std::optional<Snapshot> find_usable() const {
    for (const std::string& commit : cache_.commits_of(name_.revision)) {
      if (auto plan = plan_from_cache(commit, std::nullopt)) return Snapshot{commit, std::move(*plan)};
    }
    return std::nullopt;
  }

  fs::path make_do_with(const Snapshot& snapshot, std::string_view cause) const {
    const std::string& entry = snapshot.plan.entry;
    reporter_.notice(fmt::format("using the cached {} of revision {:.7}, without what else {} may have; {}",
                                 entry.empty() ? "files" : entry, snapshot.commit, name_.repository, cause));
    return path_of(snapshot.commit, snapshot.plan);
  }

  fs::path path_of(const std::string& commit, const Plan& plan) const {
    return plan.entry.empty() ? cache_.snapshot(commit) : cache_.snapshot(commit) / plan.entry;
  }

  /// Plans from the repository's listing if it is known, else from the snapshot's files. Nothing if a file is missing.
  std::optional<Plan> plan_from_cache(const std::string& commit, const std::optional<Files>& listed) const try {
    const Files present = cache_.files_present(commit);
    const auto is_present = [&](const std::string& path) { return present.contains(path); };
    const auto read = [&](const std::string& path) { return cache_.read(commit, path); };
    Plan plan = plan_model(listed.value_or(present), name_, parts_, read);
    if (!std::ranges::all_of(plan.small_files, is_present) || !std::ranges::all_of(plan.weights, is_present)) {
      return std::nullopt;
    }
    const bool can_tokenize =
        !plan.entry.empty() || is_present("tokenizer.json") || is_present("tokenizer.model") || is_present("vocab.txt");
    if (!listed && !can_tokenize) return std::nullopt;
    return plan;
  } catch (const Error&) {
    return std::nullopt;  // The hub may have what this snapshot lacks; if not, the same refusal will come from there.
  }

  /// A snapshot that was fetched file by file has no listing. It could lack a file that changes the answer.
  bool is_evidently_complete(const std::string& commit, const Plan& plan) const {
    if (!plan.entry.empty()) return !name_.selector.empty() || gguf_models({plan.entry})[0].tag == kDefaultTag;
    const auto may_exist = [&](const std::string& path) { return !cache_.is_known_absent(commit, path); };
    const auto is_present = [&](const std::string& path) { return fs::exists(cache_.snapshot(commit) / path); };
    return std::ranges::all_of(folder_files(may_exist), is_present);
  }

  /// Completes `usable` if that is the revision in use and the hub still has it. Otherwise it takes the newest.
  fs::path download(const std::optional<Snapshot>& usable) const {
    if (settings_.offline) {
      throw Unavailable(fmt::format("{} has to be downloaded, but HF_HUB_OFFLINE is set: unset it", name_.repository));
    }
    Client client(settings_, name_, reporter_);
    const Listing newest = client.list(name_.revision, usable.has_value());
    SnapshotWriter{settings_, cache_, client, reporter_, name_.revision, newest}.discard_dead_downloads();
    const bool is_in_use = usable && usable->commit == cache_.commit_of(name_.revision);
    const Listing listing =
        is_in_use && usable->commit != newest.commit ? list_or(client, usable->commit, newest) : newest;
    fs::path model = fetch_model({settings_, cache_, client, reporter_, name_.revision, listing, usable.has_value()});
    // Last, so that an interrupted update leaves the old revision in use.
    cache_.record(listing, name_.revision);
    return model;
  }

  static Listing list_or(Client& client, const std::string& commit, const Listing& otherwise) try {
    return client.list(commit, true);
  } catch (const Unavailable&) {
    return otherwise;
  }

  fs::path fetch_model(const SnapshotWriter& writer) const {
    const std::string& commit = writer.listing.commit;
    const Plan plan = plan_model(writer.listing.files, name_, parts_, [&](const std::string& path) {
      fetch_small_file(writer, path);
      return cache_.read(commit, path);
    });
    if (!plan.notice.empty()) reporter_.notice(plan.notice);
    for (const std::string& path : plan.small_files) fetch_small_file(writer, path);

    std::vector<RemoteFile> weights;
    weights.reserve(plan.weights.size());
    for (const std::string& path : plan.weights) weights.push_back(writer.client.describe(commit, path));
    if (!std::ranges::all_of(weights, [&](const RemoteFile& file) { return writer.has_bytes_of(file); })) {
      writer.require_space(weights);
      check_model(writer, plan, weights);
    }
    for (const RemoteFile& file : weights) writer.fetch(file);
    for (const std::string& path : plan.picture_files) fetch_picture_file(writer, plan, path);
    return path_of(commit, plan);
  }

  /// Text works without it, so a failure is only a notice.
  void fetch_picture_file(const SnapshotWriter& writer, const Plan& plan, const std::string& path) const try {
    if (plan.entry.empty()) return fetch_small_file(writer, path);
    if (parts_ != Parts::everything) return;
    const RemoteFile mmproj = writer.client.describe(writer.listing.commit, path);
    if (!writer.has_bytes_of(mmproj)) writer.require_space({&mmproj, 1});
    writer.fetch(mmproj);
  } catch (const Error& error) {
    reporter_.notice(fmt::format("the model takes no pictures until it is pulled again: {}", error.what()));
  }

  void fetch_small_file(const SnapshotWriter& writer, const std::string& path) const {
    const RemoteFile file = writer.client.describe(writer.listing.commit, path);
    if (file.size > kLargestSmallFile) {
      fail("{} of {} has {} MB, over the limit of {} MB for a file without weights: use another repository", path,
           name_.repository, file.size / 1'000'000, kLargestSmallFile / 1'000'000);
    }
    writer.fetch(file);
  }

  void check_model(const SnapshotWriter& writer, const Plan& plan, std::span<const RemoteFile> weights) const try {
    if (plan.entry.empty()) {
      // Opening the folder itself would pick a GGUF file, if it holds one.
      check_(Checkpoint(cache_.snapshot(writer.listing.commit) / "config.json", Parts::text_only));
      return;
    }
    const auto outline = GgufOutline::fetch(writer.client, weights);
    if (!outline) return;
    for (const uint32_t type : outline->tensor_types()) {
      if (parts_ == Parts::text_only || find_gguf_format(type) != nullptr) continue;
      refuse_type(gguf_models(writer.listing.files), plan.entry, gguf_type_name(type), name_);
    }
    check_(outline->open(plan.entry, parts_));
  } catch (const Unavailable&) {
    throw;
  } catch (const Error& error) {
    fail("the weights of {} were not downloaded: {}", name_.repository, error.what());
  }

  const Name& name_;
  Parts parts_;
  const DownloadCheck& check_;
  Reporter& reporter_;
  Settings settings_;
  Cache cache_;
};

void add_downloaded(const std::string& repository, const fs::path& root, std::vector<StoredModel>& models) {
  Reporter silent;
  const DownloadCheck no_check;
  const auto find = [&](const std::string& selector) {
    const Name name{repository, selector};
    return Search(name, Parts::everything, no_check, silent).find_cached();
  };
  if (const auto path = find(""); path && fs::is_directory(*path)) models.push_back({repository, *path});

  const Cache cache(root, repository);
  const std::optional<std::string> commit = cache.commit_of(std::string(kMainBranch));
  const std::vector<GgufModel> files = gguf_models(commit ? cache.files_present(*commit) : Files());
  for (const GgufModel& model : files) {
    const std::string& selector = selector_among(files, model);
    if (const auto path = find(selector)) models.push_back({fmt::format("{}:{}", repository, selector), *path});
  }
}

}  // namespace

bool is_cached(const Name& name, Parts parts) try {
  Reporter silent;
  const DownloadCheck no_check;
  return Search(name, parts, no_check, silent).find_cached().has_value();
} catch (const fs::filesystem_error&) {
  return false;
}

std::vector<std::string> cached_repositories() try {
  constexpr std::string_view kPrefix = "models--";
  const fs::path root = Settings::from_environment().cache;
  if (!fs::is_directory(root)) return {};
  std::set<std::string> repositories;
  for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
    std::string name = entry.path().filename().string();
    const size_t slash = name.find("--", kPrefix.size());
    if (!name.starts_with(kPrefix) || slash == std::string::npos) continue;
    name = name.replace(slash, 2, "/").substr(kPrefix.size());
    if (parse_name(name)) repositories.insert(name);
  }
  return {repositories.begin(), repositories.end()};
} catch (const fs::filesystem_error& error) {
  throw Error(explain_disk_error(error));
}

std::vector<StoredModel> downloaded() try {
  const fs::path root = Settings::from_environment().cache;
  std::vector<StoredModel> models;
  for (const std::string& repository : cached_repositories()) add_downloaded(repository, root, models);
  return models;
} catch (const fs::filesystem_error& error) {
  throw Error(explain_disk_error(error));
}

fs::path locate(const Name& name, Parts parts, const DownloadCheck& check, Reporter& reporter) try {
  return Search(name, parts, check, reporter).locate();
} catch (const fs::filesystem_error& error) {
  throw Error(explain_disk_error(error));
}

fs::path pull(const Name& name, const DownloadCheck& check, Reporter& reporter) try {
  return Search(name, Parts::everything, check, reporter).pull();
} catch (const fs::filesystem_error& error) {
  throw Error(explain_disk_error(error));
}

}  // namespace lowbit::hub
