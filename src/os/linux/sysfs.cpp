#include "os/linux/sysfs.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>

namespace lowbit::os::sysfs {

std::vector<std::filesystem::path> entries(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::string text(const std::filesystem::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream >> std::ws, line);
  line.erase(line.find_last_not_of(" \t\r") + 1);
  for (char& c : line) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return line;
}

std::optional<double> integer(const std::filesystem::path& file) {
  const std::string digits = text(file);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || *end != '\0') return std::nullopt;
  return static_cast<double>(value);
}

std::vector<std::filesystem::path> batteries(const std::filesystem::path& root) {
  const std::filesystem::path supplies = root / "sys/class/power_supply";
  // Android has "battery", and may list its fuel gauge as a second one.
  if (!text(supplies / "battery/status").empty()) return {supplies / "battery"};
  std::vector<std::filesystem::path> found = entries(supplies);
  std::erase_if(found, [](const std::filesystem::path& supply) {
    return text(supply / "type") != "battery" || text(supply / "scope") == "device";
  });
  return found;
}

}  // namespace lowbit::os::sysfs
