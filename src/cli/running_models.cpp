#include "cli/running_models.h"

#include <algorithm>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <tuple>
#include <utility>

#include <nlohmann/json.hpp>

#include "io/cache_folder.h"
#include "io/text_file.h"
#include "os/process.h"

namespace lowbit {
namespace {

struct ProcessFacts {
  std::string command;
  std::string address;
};

ProcessFacts& this_process() {
  static ProcessFacts facts;
  return facts;
}

std::filesystem::path running_folder() {
  return cache_folder() / "running";
}

/// Nothing if its process has just ended, or has yet to write it.
std::optional<RunningModel> read_running_entry(const std::filesystem::path& path) try {
  const Json json = Json::parse(read_file(path));
  return RunningModel{json.at("model"), json.at("weight_bytes"), json.at("pid"), json.at("command"),
                      json.at("address")};
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace

void describe_this_process(std::string command, std::string address) {
  this_process() = {std::move(command), std::move(address)};
}

RunningEntry::RunningEntry(std::string_view model, uint64_t weight_bytes) {
  const Json entry = {{"model", model},
                      {"weight_bytes", weight_bytes},
                      {"pid", os::process_id()},
                      {"command", this_process().command},
                      {"address", this_process().address}};
  const std::string text = entry.dump(-1, ' ', false, Json::error_handler_t::replace);
  try {
    std::filesystem::create_directories(running_folder());
    file_.emplace(PartialOutput::Kind::file, running_folder(), running_folder());
    std::ignore = file_->file().write(std::as_bytes(std::span(text)));
  } catch (const std::runtime_error&) {
    return;
  }
}

std::vector<RunningModel> running_models() {
  std::vector<RunningModel> models;
  std::error_code absent;
  for (const std::filesystem::directory_entry& file : std::filesystem::directory_iterator(running_folder(), absent)) {
    if (!is_partial_output(file.path()) || os::is_abandoned(file.path())) continue;
    if (auto model = read_running_entry(file.path())) models.push_back(std::move(*model));
  }
  std::ranges::sort(models, {}, [](const RunningModel& one) { return std::tie(one.pid, one.model); });
  // A server's own entry is needed only while it has no other.
  for (size_t i = 0; i + 1 < models.size(); ++i) {
    if (models[i].model.empty() && models[i].pid == models[i + 1].pid)
      models.erase(models.begin() + static_cast<ptrdiff_t>(i));
  }
  return models;
}

}  // namespace lowbit
