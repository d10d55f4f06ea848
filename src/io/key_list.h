#pragma once

#include <cstdint>
#include <string_view>

namespace lowbit {

/// The latest thousand 64-bit keys, in a file of the cache folder. If the file cannot be read or written, the list is
/// empty and stays so.
class KeyList {
 public:
  explicit constexpr KeyList(std::string_view file_name) : file_name_(file_name) {}

  bool contains(uint64_t key) const;
  void set(uint64_t key, bool is_listed) const;

 private:
  std::string_view file_name_;
};

}  // namespace lowbit
