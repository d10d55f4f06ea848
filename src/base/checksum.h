#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace lowbit {

/// XXH3, of 64 bits and with seed 0, over bytes that come in pieces.
class Checksum {
 public:
  Checksum();
  ~Checksum();

  Checksum& add(std::span<const std::byte> bytes);
  uint64_t value() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lowbit
