#include "io/checkpoint_fingerprint.h"

#include <filesystem>
#include <span>
#include <string>

#include "base/mapped_file.h"
#include "io/mapped_checksum.h"

namespace lowbit {

uint64_t checkpoint_fingerprint(const Checkpoint& checkpoint) {
  Checksum checksum;
  const auto add_text = [&](const std::string& text) {
    checksum.add(std::as_bytes(std::span(text.c_str(), text.size() + 1)));
  };
  for (const std::string& name : checkpoint.file_names()) {
    add_text(name);
    add_text(checkpoint.read_bytes(name).value_or(""));
  }
  const bool is_file = std::filesystem::is_regular_file(checkpoint.path());
  if (is_file) {
    const MappedFile file(checkpoint.path());
    add_mapped(checksum, file.bytes(), file);
  }
  if (!is_file || checkpoint.gguf_headers().size() > 1) {
    for (const Tensor& tensor : checkpoint.tensors()) {
      add_text(tensor.name + tensor.type_name);
      add_mapped(checksum, tensor.bytes, checkpoint);
    }
  }
  return checksum.value();
}

}  // namespace lowbit
