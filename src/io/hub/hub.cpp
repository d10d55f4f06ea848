#include "io/hub/hub.h"

#include <algorithm>

#include "formats/format.h"
#include "io/gguf_header.h"
#include "io/gguf_types.h"
#include "io/hub/blob.h"
#include "io/hub/cache.h"
#include "io/hub/client.h"
#include "io/hub/plan.h"

namespace lowbit::hub {
namespace {

namespace fs = std::filesystem;

/// The largest vocabularies make a header of about 16 MB.
constexpr size_t kLongestProbe = size_t{32} << 20;

/// The tensor types in a GGUF file's header; none if `start` does not hold all of it.
std::set<uint32_t> tensor_types(std::string_view start) try {
  std::set<uint32_t> types;
  for (const auto& tensor : read_gguf_header(std::as_bytes(std::span(start)), "").tensors) types.insert(tensor.type);
  return types;
} catch (const Error&) {
  return {};
}

std::set<uint32_t> remote_tensor_types(Client& client, const RemoteFile& file) {
  std::string start;
  std::set<uint32_t> types;
  client.read(file, 0, [&](uint64_t offset, std::string_view bytes) {
    start.resize(offset);
    start += bytes;
    // Trying only once per 256 kB keeps the repeated parsing cheap.
    if (start.size() >> 18 != offset >> 18 || start.size() == file.size) types = tensor_types(start);
    return types.empty() && start.size() < kLongestProbe;
  });
  return types;
}

/// One search for one model, in the cache and on the hub.
class Search {
 public:
  Search(const Name& name, Parts parts, Reporter& reporter)
      : name_(name),
        parts_(parts),
        reporter_(reporter),
        settings_(Settings::from_environment()),
        cache_(settings_.cache, name.repository) {}

  /// The main branch as it was last fetched, if the hub would add nothing to it.
  std::optional<fs::path> find_complete() const {
    const auto commit = cache_.main_commit();
    if (!commit) return std::nullopt;
    const auto listed = cache_.files_listed(*commit);
    const auto plan = plan_from_cache(*commit, listed);
    if (!plan || !(listed || is_evidently_complete(*commit, *plan))) return std::nullopt;
    return take(*commit, *plan);
  }

  /// Any snapshot that can be loaded, for when the hub cannot be asked.
  std::optional<fs::path> find_usable() const {
    for (const std::string& commit : cache_.commits()) {
      const auto plan = plan_from_cache(commit, std::nullopt);
      if (!plan) continue;
      reporter_.notice(fmt::format("the hub cannot be asked what else {} has, so using the cached {} of revision {:.7}",
                                   name_.repository, plan->entry.empty() ? "files" : plan->entry, commit));
      return path_of(commit, *plan);
    }
    return std::nullopt;
  }

  fs::path download() const {
    if (settings_.offline) {
      throw Unavailable(fmt::format("{} has to be downloaded, but HF_HUB_OFFLINE is set: unset it", name_.repository));
    }
    Client client(settings_, name_.repository, reporter_);
    const Listing listing = client.list();
    const Plan plan = plan_model(listing.files, name_, parts_, [&](const std::string& path) {
      fetch(client, listing.commit, path);
      return cache_.read(listing.commit, path);
    });
    if (!plan.entry.empty()) check_tensor_types(client, listing);
    fs::path model = take(listing.commit, plan);
    for (const std::string& path : plan.files) fetch(client, listing.commit, path);
    // Last, so that an interrupted update leaves the old revision in use.
    cache_.record_as_main(listing);
    return model;
  }

 private:
  fs::path path_of(const std::string& commit, const Plan& plan) const {
    return plan.entry.empty() ? cache_.snapshot(commit) : cache_.snapshot(commit) / plan.entry;
  }

  fs::path take(const std::string& commit, const Plan& plan) const {
    if (!plan.notice.empty()) reporter_.notice(plan.notice);
    return path_of(commit, plan);
  }

  /// Plans on the repository's files if they are known, else on the snapshot's. Nothing if a file is lacking.
  std::optional<Plan> plan_from_cache(const std::string& commit, const std::optional<Files>& listed) const try {
    const Files present = cache_.files_present(commit);
    const auto is_present = [&](const std::string& path) { return present.contains(path); };
    const auto read = [&](const std::string& path) { return cache_.read(commit, path); };
    Plan plan = plan_model(listed.value_or(present), name_, parts_, read);
    if (!std::all_of(plan.files.begin(), plan.files.end(), is_present)) return std::nullopt;
    const bool can_tokenize = !plan.entry.empty() || is_present("tokenizer.json") || is_present("tokenizer.model");
    if (!listed && !can_tokenize) return std::nullopt;
    return plan;
  } catch (const Error&) {
    return std::nullopt;  // The hub may have what this snapshot lacks; if not, the same refusal will come from there.
  }

  /// A snapshot that was fetched file by file has no listing. It could lack a file that changes the answer.
  bool is_evidently_complete(const std::string& commit, const Plan& plan) const {
    if (!plan.entry.empty()) return !name_.selector.empty() || gguf_models({plan.entry})[0].tag == kDefaultTag;
    const auto is_settled = [&](const char* path) {
      return fs::exists(cache_.snapshot(commit) / path) || cache_.is_known_absent(commit, path);
    };
    const bool has_template =
        cache_.read(commit, "tokenizer_config.json").find("\"chat_template\"") != std::string::npos;
    return is_settled("generation_config.json") && is_settled("tokenizer_config.json") &&
           (has_template || is_settled("chat_template.jinja"));
  }

  /// Reads the headers of a GGUF model whose name does not tell what is in it.
  void check_tensor_types(Client& client, const Listing& listing) const {
    const auto models = gguf_models(listing.files);
    const GgufModel& model = choose_gguf(models, listing.files, name_);
    if (model.types == GgufModel::Types::known) return;
    for (const std::string& part : model.parts) {
      if (fs::exists(cache_.snapshot(listing.commit) / part)) continue;
      for (const uint32_t type : remote_tensor_types(client, client.describe(listing.commit, part))) {
        if (!find_gguf_format(type)) refuse_type(models, model, gguf_type_name(type), name_);
      }
    }
  }

  void fetch(Client& client, const std::string& commit, const std::string& path) const {
    const RemoteFile file = client.describe(commit, path);
    // Where links cannot be made, `huggingface_hub` puts the file itself in the snapshot.
    const fs::path place = cache_.snapshot(commit) / path;
    if (fs::is_regular_file(place) && fs::file_size(place) == file.size) return;
    download_blob(client, file, cache_.blob(file.hash), cache_.lock(file.hash), reporter_);
    cache_.link(commit, path, file.hash);
  }

  const Name& name_;
  Parts parts_;
  Reporter& reporter_;
  Settings settings_;
  Cache cache_;
};

[[noreturn]] void fail_on_disk(const fs::filesystem_error& error) {
  const bool is_full = error.code() == std::errc::no_space_on_device || error.code().value() == EDQUOT;
  fail("cannot use the model cache at {}: {}; {}set HF_HOME to another folder", error.path1().string(),
       error.code().message(), is_full ? "free some space on the disk, or " : "");
}

}  // namespace

fs::path locate(const Name& name, Parts parts, Reporter& reporter) try {
  const Search search(name, parts, reporter);
  if (const auto path = search.find_complete()) return *path;
  try {
    return search.download();
  } catch (const Unavailable&) {
    if (const auto path = search.find_usable()) return *path;
    throw;
  }
} catch (const fs::filesystem_error& error) {
  fail_on_disk(error);
}

fs::path pull(const Name& name, Reporter& reporter) try {
  return Search(name, Parts::everything, reporter).download();
} catch (const fs::filesystem_error& error) {
  fail_on_disk(error);
}

}  // namespace lowbit::hub
