#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/thread_pool.h"
#include "support/temp_folder.h"

namespace lowbit::fuzz {

/// Between the sections of an input that stands for several files.
inline constexpr std::string_view kSeparator = "\n--8<--\n";

/// At least `least` of them: those that the input lacks are empty.
std::vector<std::string_view> sections_of(std::string_view input, size_t least = 1);

/// Reports a fault unless it holds.
void require(bool holds, std::string_view promise);

/// Runs what may refuse its input, and says whether it did not. A refusal must be one line.
bool refusable(const std::function<void()>& action);

/// Lets the sanitizer check each of these addresses.
void touch(std::span<const std::byte> bytes);

/// `pattern` over and over, or zeros if it is empty. A size that would slow the search is an Error.
std::string filled(size_t size, std::string_view pattern);

/// The folder for an input's files.
const TempFolder& scratch();
/// Leaves nothing in that folder but those of these files that are not empty, and returns its path.
const std::filesystem::path& write_folder(std::span<const std::string_view> names,
                                          std::span<const std::string_view> contents);

ThreadPool& one_thread();

}  // namespace lowbit::fuzz
