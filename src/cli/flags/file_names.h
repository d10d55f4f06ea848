#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

/// What messages call an input. The file "-" is standard input.
std::string name_of_input(const std::string& file);

/// An Error if the file, or the one that it links to, has the ending of a format other than `ending`.
void refuse_foreign_ending(const std::string& file, std::string_view ending);

/// A UsageError unless the file that an option names has this ending, and is none of the inputs.
void check_output_name(std::string_view option, const std::string& file, std::string_view ending,
                       const std::vector<std::string>& inputs);

}  // namespace lowbit
