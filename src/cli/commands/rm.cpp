#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/names.h"
#include "base/nearest_name.h"
#include "cli/command.h"
#include "cli/terminal/line_reader.h"
#include "cli/terminal/terminal.h"
#include "convert/cache_entries.h"
#include "io/hub/hub.h"
#include "io/hub/removal.h"
#include "io/short_names.h"
#include "os/terminal.h"

namespace lowbit {
namespace {

/// What to delete for one repository: some or all of its download, and the packed copies made from those files.
struct RepositoryRemoval {
  std::string repository;
  std::optional<hub::Removal> download;
  std::vector<CacheEntry> packed_copies;
};

/// The repositories that have a download or a packed copy.
std::set<std::string> removable_repositories() {
  const std::vector<std::string> downloaded = hub::cached_repositories();
  std::set<std::string> names(downloaded.begin(), downloaded.end());
  for (const CacheEntry& entry : list_cache()) {
    if (!entry.model.empty()) names.insert(entry.model);
  }
  return names;
}

[[noreturn]] void refuse_to_remove(const std::string& model, const std::set<std::string>& removable) {
  if (const std::optional<StoredModel> stored = find_in_other_stores(model)) {
    if (stored->store == Store::ollama) fail("{0} belongs to Ollama; remove it with ollama rm {0}", stored->name);
    fail("{} belongs to LM Studio; remove it there", stored->name);
  }
  std::error_code error;
  if (std::filesystem::exists(model, error)) fail("{} is a path, and rm removes only downloads, by their names", model);
  fail("{} has not been downloaded{}; see lowbit list", model, did_you_mean(model, removable));
}

RepositoryRemoval plan_removal(const std::string& repository, const std::vector<std::string>& selectors) {
  RepositoryRemoval removal{repository, {}, list_cache()};
  if (std::ranges::count(hub::cached_repositories(), repository) != 0)
    removal.download = hub::Removal::plan(repository, selectors);
  const bool removes_all = !removal.download || std::ranges::count(selectors, "") != 0;
  std::erase_if(removal.packed_copies, [&](const CacheEntry& entry) {
    return entry.model != repository || !(removes_all || removal.download->removes(entry.source()));
  });
  return removal;
}

/// Such as owner/name:Q8_0, or owner/name:Q4_0,Q8_0.
std::string name_of_download(const std::string& repository, const std::vector<std::string>& gguf_selectors) {
  return gguf_selectors.empty() ? repository : fmt::format("{}:{}", repository, fmt::join(gguf_selectors, ","));
}

class Rm : public Command {
 public:
  Rm() : Command("rm", "Remove downloaded models, and their packed copies") {}

  void declare(Options& options) override {
    options.add({.names = "MODEL",
                 .placeholder = "NAME",
                 .help = "A name that list shows. owner/name alone means all that was downloaded of the repository. To "
                         "remove only packed copies, use lowbit cache remove",
                 .take = [this](const std::string& model) { models_.push_back(model); },
                 .takes_several = true});
    options.flag("--dry-run", is_dry_run_, "Say what would be freed, and remove nothing");
    options.flag("-y,--yes", is_confirmed_, "Do not ask for confirmation");
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    if (models_.empty()) throw UsageError("name a MODEL to remove; see lowbit list");
    if (json_ && asks()) throw UsageError("on a terminal, --json needs --yes or --dry-run");
    const std::vector<RepositoryRemoval> removals = plan();
    Json items = Json::array();
    std::vector<std::vector<std::string>> table;
    uint64_t total = 0;
    const auto add = [&](const std::string& model, const char* store, uint64_t bytes) {
      items.push_back({{"name", model}, {"store", store}, {"bytes", bytes}});
      table.push_back({model, readable_size(bytes), store});
      total += bytes;
    };
    for (const auto& [repository, download, packed_copies] : removals) {
      if (download) add(name_of_download(repository, download->gguf_selectors), "download", download->bytes);
      for (const CacheEntry& entry : packed_copies) add(repository, "packed copy", entry.bytes);
    }
    if (!json_) print_table(table);
    if (!json_) print_line(fmt::format("Removing this frees {}.", readable_size(total)));
    const bool removes = !is_dry_run_ && (!asks() || is_told_yes());
    if (removes) carry_out(removals);
    if (json_) return print_json({{"items", std::move(items)}, {"bytes", total}, {"removed", removes}});
    print_line(removes ? "It has been removed." : "Nothing was removed.");
  }

 private:
  /// A name that is wrong stops the command before anything is removed.
  std::vector<RepositoryRemoval> plan() const {
    const std::set<std::string> removable = removable_repositories();
    std::map<std::string, std::vector<std::string>> selectors;
    for (const std::string& model : models_) {
      const std::string_view on_hub = expand_short_name(model);
      const std::optional<hub::Name> parsed = hub::parse_name(on_hub);
      if (is_ollamas_own_name(model) || !parsed || !removable.contains(parsed->repository))
        refuse_to_remove(model, removable);
      // A URL or a name with hf.co/ may mean one file, one revision, or Ollama's copy.
      if (on_hub.substr(0, on_hub.find(':')) != parsed->repository)
        fail("rm takes a name as lowbit list shows it, such as {}", parsed->repository);
      selectors[parsed->repository].push_back(parsed->selector);
    }
    std::vector<RepositoryRemoval> removals;
    removals.reserve(selectors.size());
    for (const auto& [repository, chosen] : selectors) removals.push_back(plan_removal(repository, chosen));
    return removals;
  }

  /// Other programs share the hub's cache, and may need the model too.
  bool asks() const { return !is_confirmed_ && !is_dry_run_ && os::is_terminal(os::Stream::input); }

  static bool is_told_yes() {
    const std::string answer = lower_case(make_line_reader()->read("Remove it? [y/N] ").value_or(""));
    return answer == "y" || answer == "yes";
  }

  static void carry_out(const std::vector<RepositoryRemoval>& removals) try {
    for (const RepositoryRemoval& removal : removals) {
      for (const CacheEntry& entry : removal.packed_copies) remove_cache_entry(entry);
      if (removal.download) removal.download->carry_out();
    }
  } catch (const std::filesystem::filesystem_error& error) {
    fail("cannot remove {}: {}", error.path1().string(), error.code().message());
  }

  std::vector<std::string> models_;
  bool is_dry_run_ = false;
  bool is_confirmed_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> rm_command() {
  return std::make_unique<Rm>();
}

}  // namespace lowbit
