#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "io/gguf_types.h"

namespace lowbit {

template <class... Numbers>
std::string bytes_of(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

/// A string after its 64-bit length, as GGUF stores names and safetensors its header.
inline std::string counted(std::string_view text) {
  return bytes_of(uint64_t{text.size()}).append(text);
}

/// Lays out a GGUF file exactly as told, right or wrong.
struct GgufBuilder {
  uint32_t version = 3;
  size_t alignment = 32;
  std::vector<std::string> entries;
  std::vector<std::string> tensors;
  std::string data;

  GgufBuilder& key(std::string_view name, GgufValue type, const std::string& value) {
    entries.push_back(counted(name) + bytes_of(type) + value);
    return *this;
  }

  GgufBuilder& array(std::string_view name, GgufValue type, uint64_t count, const std::string& elements) {
    return key(name, GgufValue::array, bytes_of(type, count) + elements);
  }

  /// `dimensions` are innermost first, as in the file.
  GgufBuilder& tensor(std::string_view name, const std::vector<uint64_t>& dimensions, uint32_t type,
                      const std::string& bytes) {
    pad(data);
    std::string info = counted(name) + bytes_of(static_cast<uint32_t>(dimensions.size()));
    for (const uint64_t dimension : dimensions) info += bytes_of(dimension);
    tensors.push_back(info + bytes_of(type, uint64_t{data.size()}));
    data += bytes;
    return *this;
  }

  std::string build() const {
    std::string file = "GGUF" + bytes_of(version, uint64_t{tensors.size()}, uint64_t{entries.size()});
    for (const std::string& entry : entries) file += entry;
    for (const std::string& info : tensors) file += info;
    if (!tensors.empty()) pad(file);
    return file + data;
  }

  void pad(std::string& bytes) const { bytes.resize((bytes.size() + alignment - 1) / alignment * alignment); }
};

/// `file` with one to three bytes changed.
inline std::string mutated(std::string file, uint32_t seed) {
  std::mt19937 random(seed);
  for (uint32_t i = 0; i <= seed % 3; ++i) {
    char& byte = file[random() % file.size()];
    byte = static_cast<char>(seed % 2 == 0 ? random() : byte ^ (1U << random() % 8));
  }
  return file;
}

inline constexpr std::string_view kLfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";

}  // namespace lowbit
