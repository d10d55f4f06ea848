#include "cli/file_names.h"

#include <fmt/core.h>

#include "cli/options.h"
#include "io/same_file.h"

namespace lowbit {

std::string name_of_input(const std::string& file) {
  return file == "-" ? "standard input" : file;
}

void check_output_name(std::string_view option, const std::string& file, std::string_view ending,
                       const std::vector<std::string>& inputs) {
  if (!file.ends_with(ending)) {
    throw UsageError(fmt::format("{} takes a name that ends in {}, not \"{}\"", option, ending, file));
  }
  for (const std::string& input : inputs) {
    if (is_same_file(input, file)) {
      throw UsageError(fmt::format("{} would overwrite the input {}; choose another name", option, input));
    }
  }
}

}  // namespace lowbit
