#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cli/command.h"
#include "cli/terminal/terminal.h"
#include "convert/cache_entries.h"
#include "io/cache_folder.h"
#include "io/short_names.h"

namespace lowbit {
namespace {

class Cache : public Command {
 public:
  Cache() : Command("cache", "List or remove the packed copies of hub models") {}

  void declare(Options& options) override {
    options.operand("ACTION", "list|remove", action_, "What to do (default: list)");
    options.operand("NAME", "TEXT", model_, "What to remove: owner/name, or a file that list shows");
    options.flag("--all", all_, "Remove every entry");
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    if (action_ == "list" && model_.empty() && !all_) return show("entries", list_cache());
    if (action_ != "remove" || model_.empty() != all_) {
      throw UsageError("use lowbit cache list, lowbit cache remove NAME or lowbit cache remove --all");
    }
    const std::vector<CacheEntry> entries = all_ ? list_cache() : named_entries();
    for (const CacheEntry& entry : entries) remove_cache_entry(entry);
    show("removed", entries);
  }

 private:
  std::vector<CacheEntry> named_entries() const {
    std::vector<CacheEntry> found = list_cache();
    std::erase_if(found, [&](const CacheEntry& entry) {
      return entry.model != expand_short_name(model_) && entry.path != model_ && entry.path.filename() != model_;
    });
    if (found.empty()) fail("{} is not in {}; see lowbit cache list", model_, cache_folder().string());
    return found;
  }

  void show(const char* key, const std::vector<CacheEntry>& entries) const {
    Json list = Json::array();
    std::vector<std::vector<std::string>> table = {{"model", "MB", "file"}};
    for (const CacheEntry& entry : entries) {
      list.push_back({{"model", entry.model}, {"path", entry.path.string()}, {"bytes", entry.bytes}});
      table.push_back({entry.model.empty() ? "(unfinished)" : entry.model,
                       fmt::format("{:.1f}", megabytes(entry.bytes)), entry.path.filename().string()});
    }
    if (json_) return print_json({{"folder", cache_folder().string()}, {key, list}});
    print_line(fmt::format("{}: {} {}", cache_folder().string(), entries.size(), key));
    if (!entries.empty()) print_table(table);
  }

  std::string action_ = "list";
  std::string model_;
  bool all_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> cache_command() {
  return std::make_unique<Cache>();
}

}  // namespace lowbit
