#include "io/tuning_file.h"

#include <span>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/checksum.h"
#include "io/cache_folder.h"
#include "io/json.h"
#include "io/model_folder.h"
#include "os/cpu.h"

namespace lowbit {
namespace {

std::filesystem::path tuning_file_path() {
  const std::string cpu = os::cpu_name();
  return cache_folder() / fmt::format("tuning-{:016x}.json", Checksum().add(std::as_bytes(std::span(cpu))).value());
}

}  // namespace

std::map<std::string, std::string> read_tuning_file() {
  std::map<std::string, std::string> choices;
  try {
    const std::filesystem::path path = tuning_file_path();
    const Json file = parse_json(read_model_file(path).value_or("{}"), path.string());
    for (const auto& [name, choice] : member(file, "choices").items()) {
      if (choice.is_string()) choices[name] = choice.get<std::string>();
    }
  } catch (const std::runtime_error&) {
    return {};
  }
  return choices;
}

void update_tuning_file(const std::map<std::string, std::string>& choices) {
  if (choices.empty()) return;
  try {
    std::map<std::string, std::string> all = choices;
    all.merge(read_tuning_file());
    std::filesystem::create_directories(cache_folder());
    AtomicFile file(tuning_file_path());
    const Json contents = {{"cpu", os::cpu_name()}, {"choices", all}};
    file.write(contents.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
    file.commit();
  } catch (const std::runtime_error&) {
    return;
  }
}

}  // namespace lowbit
