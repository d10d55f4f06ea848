#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace lowbit {

/// The one of `files` that holds the vision tower of the GGUF file `model`. Its name has the word "mmproj", and no word
/// that the model's name lacks but for a number format. One in the model's own format is taken first, and then F16.
std::optional<std::string> choose_mmproj(const std::set<std::string>& files, std::string_view model);

}  // namespace lowbit
