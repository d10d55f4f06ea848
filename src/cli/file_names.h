#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

/// What messages call an input. The file "-" is standard input.
std::string name_of_input(const std::string& file);

/// A UsageError unless the file that an option names has this ending, and is none of the inputs.
void check_output_name(std::string_view option, const std::string& file, std::string_view ending,
                       const std::vector<std::string>& inputs);

}  // namespace lowbit
