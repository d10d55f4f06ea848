#include "io/importance_matrix.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/mapped_file.h"
#include "formats/catalog.h"
#include "io/gguf.h"
#include "io/printable.h"

namespace lowbit {

ImportanceMatrix::ImportanceMatrix(const std::filesystem::path& path) : origin_(path.string()) {
  const MappedFile file(path);
  const std::span<const std::byte> bytes = file.bytes();
  bytes.size() >= 4 && std::memcmp(bytes.data(), "GGUF", 4) == 0 ? read_gguf(bytes) : read_dat(bytes);
  if (sums_.empty()) fail("{} holds no importance matrix; make one with llama-imatrix", origin_);
}

void ImportanceMatrix::read_gguf(std::span<const std::byte> file) {
  constexpr std::string_view kEnding = ".in_sum2";
  const WeightFiles files = view_gguf({&file, 1}, origin_, Parts::everything);
  for (const Tensor& tensor : files.tensors) {
    if (tensor.name.ends_with(kEnding) && tensor.format == &formats::kF32)
      add(tensor.name.substr(0, tensor.name.size() - kEnding.size()), tensor.bytes);
  }
}

/// A count of entries, and for each the length of its name, its name, a count of calls, a count of floats, and those.
/// Counts are int32.
void ImportanceMatrix::read_dat(std::span<const std::byte> file) {
  const auto take = [&](uint64_t size) {
    if (size > file.size()) fail("{} is no importance matrix, or is cut short; make one with llama-imatrix", origin_);
    return std::exchange(file, file.subspan(size)).first(size);
  };
  const auto take_count = [&] {
    uint32_t count = 0;
    std::memcpy(&count, take(sizeof count).data(), sizeof count);
    return uint64_t{count};
  };
  for (uint64_t entries = take_count(); entries > 0; --entries) {
    const auto name = take(take_count());
    take_count();
    add({reinterpret_cast<const char*>(name.data()), name.size()}, take(take_count() * sizeof(float)));
  }
}

void ImportanceMatrix::add(std::string name, std::span<const std::byte> floats) {
  std::vector<float> values(floats.size() / sizeof(float));
  std::ranges::copy(floats, std::as_writable_bytes(std::span(values)).begin());
  if (values.empty() || !std::ranges::all_of(values, [](float value) { return value >= 0 && std::isfinite(value); }))
    fail("the entry '{}' of {} is empty, negative or not finite; make the file again", printable(name), origin_);
  sums_[std::move(name)] = std::move(values);
}

std::span<const float> ImportanceMatrix::find(const std::string& name, size_t experts, size_t inputs) const {
  const auto found = sums_.find(name);
  if (found == sums_.end()) return {};
  if (found->second.size() == experts * inputs) return found->second;
  fail("{} has {} values for '{}', and this model needs {}; use the importance matrix of this model", origin_,
       found->second.size(), name, experts * inputs);
}

}  // namespace lowbit
