#include "fuzz/harness.h"

#include <algorithm>
#include <cstdlib>

#include "base/checksum.h"
#include "base/error.h"

namespace lowbit::fuzz {

std::vector<std::string_view> sections_of(std::string_view input, size_t least) {
  std::vector<std::string_view> sections;
  for (size_t end = 0; (end = input.find(kSeparator)) != std::string_view::npos;) {
    sections.push_back(input.substr(0, end));
    input.remove_prefix(end + kSeparator.size());
  }
  sections.push_back(input);
  sections.resize(std::max(sections.size(), least));
  return sections;
}

void require(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "fault: {}\n", promise);
  std::abort();
}

bool refusable(const std::function<void()>& action) {
  static const bool is_verbose = std::getenv("LOWBIT_FUZZ_REFUSALS") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  try {
    action();
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (std::ranges::any_of(message, [](unsigned char byte) { return byte < ' '; })) {
      require(false, fmt::format("a refusal has a control character: {}", message));
    }
    if (is_verbose) fmt::print(stderr, "refused: {}\n", message);
    return false;
  }
}

void touch(std::span<const std::byte> bytes) {
  Checksum().add(bytes);
}

std::string filled(size_t size, std::string_view pattern) {
  constexpr size_t kMostBytes = size_t{1} << 19;
  if (size > kMostBytes) fail("too large to be worth making");
  std::string bytes;
  while (!pattern.empty() && bytes.size() < size) bytes += pattern.substr(0, size - bytes.size());
  bytes.resize(size);
  return bytes;
}

const TempFolder& scratch() {
  static const TempFolder folder;
  return folder;
}

const std::filesystem::path& write_folder(std::span<const std::string_view> names,
                                          std::span<const std::string_view> contents) {
  for (const auto& entry : std::filesystem::directory_iterator(scratch().path())) std::filesystem::remove_all(entry);
  for (size_t i = 0; i < names.size(); ++i) {
    if (contents[i].empty()) continue;
    std::filesystem::create_directories((scratch().path() / names[i]).parent_path());
    scratch().write(names[i], contents[i]);
  }
  return scratch().path();
}

ThreadPool& one_thread() {
  static ThreadPool pool(1);
  return pool;
}

}  // namespace lowbit::fuzz
