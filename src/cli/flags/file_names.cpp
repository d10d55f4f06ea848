#include "cli/flags/file_names.h"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "base/error.h"
#include "base/names.h"
#include "cli/options.h"
#include "io/same_file.h"

namespace lowbit {
namespace {

/// What lowbit reads and writes, and what else lies in a model's folder.
constexpr std::string_view kKnownEndings[] = {".lowbit", ".gguf", ".safetensors", ".npy",   ".json", ".jsonl",
                                              ".html",   ".txt",  ".jinja",       ".model", ".md",   ".ggml",
                                              ".npz",    ".onnx", ".pt",          ".pth",   ".ckpt", ".h5"};

}  // namespace

std::string name_of_input(const std::string& file) {
  return file == "-" ? "standard input" : file;
}

void refuse_foreign_ending(const std::string& file, std::string_view ending) {
  std::error_code absent;
  const std::filesystem::path existing = std::filesystem::canonical(file, absent);
  for (const std::filesystem::path& name : {std::filesystem::path(file), existing}) {
    const std::string given = lower_case(name.extension().string());
    // ".bin" implies no format, but an existing pytorch_model* file holds PyTorch weights.
    const bool is_torch = name == existing && name.filename().string().starts_with("pytorch_model");
    if (given != ending && (is_torch || std::ranges::count(kKnownEndings, given) != 0)) {
      fail("{} is named as another format than this output; choose a name that ends in {}", name.string(), ending);
    }
  }
}

void check_output_name(std::string_view option, const std::string& file, std::string_view ending,
                       const std::vector<std::string>& inputs) {
  if (!file.ends_with(ending)) {
    throw UsageError(fmt::format("{} takes a name that ends in {}, not \"{}\"", option, ending, file));
  }
  refuse_foreign_ending(file, ending);
  for (const std::string& input : inputs) {
    if (is_same_file(input, file)) {
      throw UsageError(fmt::format("{} would overwrite the input {}; choose another name", option, input));
    }
  }
}

}  // namespace lowbit
