#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/gguf_types.h"

namespace lowbit {

/// Builds the header of a GGUF file of version 3. Keys and tensors keep the order in which they come.
class GgufWriter {
 public:
  static constexpr size_t kDefaultAlignment = 32;

  /// The caller must write any alignment other than the default as general.alignment.
  explicit GgufWriter(size_t alignment = kDefaultAlignment) : alignment_(alignment) {}

  void add_string(std::string_view key, std::string_view value);
  void add_bool(std::string_view key, bool value);
  void add_u32(std::string_view key, uint32_t value);
  void add_i32(std::string_view key, int32_t value);
  void add_u64(std::string_view key, uint64_t value);
  void add_f32(std::string_view key, float value);
  void add_array(std::string_view key, const std::vector<std::string>& values);
  void add_array(std::string_view key, const std::vector<int32_t>& values);
  void add_array(std::string_view key, const std::vector<float>& values);
  void add_array(std::string_view key, const std::vector<bool>& values);
  /// A key with its type and value, as another header has it.
  void add_raw(std::span<const std::byte> entry);

  /// `shape` is outermost first. The tensor's data follows that of the one before, padded to the alignment.
  void add_tensor(std::string_view name, const std::vector<size_t>& shape, uint32_t type, size_t bytes);

  /// The header's bytes, padded up to the start of the data.
  std::string header() const;

 private:
  void begin_key(std::string_view key, GgufValue type);
  void begin_array(std::string_view key, GgufValue type, uint64_t count);

  size_t alignment_;
  std::string keys_;
  std::string tensors_;
  uint64_t key_count_ = 0;
  uint64_t tensor_count_ = 0;
  uint64_t data_bytes_ = 0;
};

}  // namespace lowbit
