#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/terminal/terminal.h"
#include "convert/cache_entries.h"
#include "engine/download_check.h"
#include "io/short_names.h"
#include "io/stores/ollama.h"
#include "model/load/read_spec.h"

namespace lowbit {
namespace {

struct ListedModel {
  std::string name;
  std::string kind;
  uint64_t bytes;
  std::string store;
  std::filesystem::path path;
  std::string problem{};  ///< Why lowbit cannot run it.
};

std::string store_name(Store store) {
  return store == Store::hub ? "download" : store == Store::ollama ? "Ollama" : "LM Studio";
}

/// Reads only the model's headers. The size is that of its tensors, which is nearly all of its files.
ListedModel examine(const StoredModel& model) {
  ListedModel row{model.name, "unsupported", 0, store_name(model.store), model.path};
  try {
    const Checkpoint checkpoint(model.path);
    for (const Tensor& tensor : checkpoint.tensors()) row.bytes += tensor.bytes.size();
    if (model.store == Store::ollama) require_runnable_outside_ollama(model);
    download_check(ModelUse::load)(checkpoint);
    const std::optional<EmbedderSpec> embedder = read_settings(checkpoint).spec.embedder;
    row.kind = !embedder ? "text" : embedder->reranks ? "reranker" : "embedder";
  } catch (const Error& error) {
    row.problem = error.what();
  }
  return row;
}

std::vector<ListedModel> all_listed_models() {
  std::vector<ListedModel> rows;
  for (const StoredModel& model : stored_models()) rows.push_back(examine(model));
  for (const CachedRepository& repository : cached_repositories()) {
    const auto is_its_model = [&](const ListedModel& row) {
      return row.store == "download" && row.name.substr(0, row.name.find(':')) == repository.name;
    };
    if (repository.unfinished_bytes != 0) {
      rows.push_back({repository.name, "unfinished", repository.unfinished_bytes, "download", {}});
    } else if (std::ranges::none_of(rows, is_its_model)) {
      rows.push_back(
          {repository.name, "unsupported", repository.bytes, "download", {}, "it has no weights that lowbit reads"});
    }
  }
  for (const CacheEntry& entry : list_cache()) {
    if (!entry.model.empty()) rows.push_back({entry.model, entry.format(), entry.bytes, "packed copy", entry.path});
  }
  std::ranges::sort(rows, {},
                    [](const ListedModel& row) { return std::tuple(comparable_name(row.name), row.store, row.kind); });
  return rows;
}

/// Empty if it has none, or if that name means Ollama's model on this machine.
std::string short_name_of(const ListedModel& row) {
  const std::string repository = row.name.substr(0, row.name.find(':'));
  const auto found = std::ranges::find(short_names(), repository, &ShortName::on_hub);
  const bool has_one = row.store == "download" && found != short_names().end() && !is_ollamas_own_name(found->name);
  return has_one ? std::string(found->name) : "";
}

class List : public Command {
 public:
  List() : Command("list", "List the models on this machine, also those of Ollama and LM Studio") {}

  void declare(Options& options) override { options.flag("--json", json_, "Print one JSON object"); }

  void run() override {
    Json list = Json::array();
    std::vector<std::vector<std::string>> table = {{"NAME", "KIND", "SIZE", "STORE", "SHORT NAME"}};
    for (const ListedModel& row : all_listed_models()) {
      list.push_back({{"name", row.name},
                      {"kind", row.kind},
                      {"bytes", row.bytes},
                      {"store", row.store},
                      {"path", row.path.string()},
                      {"problem", row.problem}});
      table.push_back(
          {row.name, row.kind, row.bytes == 0 ? "?" : readable_size(row.bytes), row.store, short_name_of(row)});
    }
    if (json_) return print_json({{"models", std::move(list)}});
    print_table(table);
    if (list.empty()) print_notice("there are no models yet; lowbit help models shows how to get one");
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> list_command() {
  return std::make_unique<List>();
}

}  // namespace lowbit
