#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace lowbit {

/// The parts of a name such as "Qwen/Qwen2.5-7B-Instruct-v2", by GGUF's naming convention. Missing parts are empty.
struct GgufNameParts {
  std::string name;          ///< "Qwen2.5 7B Instruct v2"
  std::string organization;  ///< "Qwen"
  std::string basename;      ///< "Qwen2.5"
  std::string size_label;    ///< "7B". Without one in the name, the rounded number of parameters.
  std::string finetune;      ///< "Instruct"
  std::string version;       ///< "v2"
};

/// `parameters` tells a model's size from a context length such as "128k".
GgufNameParts split_model_name(std::string_view id, size_t parameters);

}  // namespace lowbit
