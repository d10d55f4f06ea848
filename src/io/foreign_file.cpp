#include "io/foreign_file.h"

#include <string>

#include "base/error.h"

namespace lowbit {
namespace {

bool is_web_page(std::string_view bytes) {
  std::string start(bytes.substr(0, 256));
  start.erase(0, start.find_first_not_of(" \t\r\n"));
  for (char& c : start) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return start.starts_with("<!doctype html") || start.starts_with("<html");
}

}  // namespace

void refuse_placeholder(std::string_view bytes, std::string_view origin) {
  if (bytes.starts_with("version https://git-lfs")) {
    fail("{} is a Git LFS pointer, not the file itself; run 'git lfs pull' in its folder", origin);
  }
  if (is_web_page(bytes)) {
    fail("{} is an HTML page, not a GGUF file or any part of a model; download the file itself, not its web page",
         origin);
  }
}

void refuse_foreign_model(std::string_view bytes, std::string_view origin) {
  refuse_placeholder(bytes, origin);
  const std::string_view magic = bytes.substr(0, 4);
  if (magic == "lmgg" || magic == "fmgg" || magic == "tjgg") {
    fail("{} is not a GGUF file but an old GGML one; download a GGUF version of the model", origin);
  }
  if (magic == "PK\3\4") {
    fail("{} is not a GGUF file but a zip archive or PyTorch checkpoint; use GGUF or safetensors weights", origin);
  }
  fail("{} is not a GGUF file or a Hugging Face folder; give a .gguf file or a folder with config.json", origin);
}

}  // namespace lowbit
