#include "lab/quantize/weight_source.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/names.h"
#include "formats/catalog.h"
#include "io/printable.h"
#include "io/safetensors.h"
#include "io/same_file.h"
#include "io/shard_name.h"
#include "io/ternary_rows.h"
#include "io/weight_files.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kReleaseBytes = size_t{4} << 20;

/// A shard beside a config.json stands for its whole model, as it does in every command.
bool is_lone_safetensors(const fs::path& path) {
  std::error_code ignored;
  return path.extension() == ".safetensors" && !fs::is_directory(path, ignored) &&
         !(ShardName::parse(path.filename().string()) && fs::exists(path.parent_path() / "config.json", ignored));
}

bool is_under(const fs::path& folder, const fs::path& file) {
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
  for (; entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (is_same_file(entry->path(), file)) return true;
  }
  return false;
}

void check_finite(std::span<const float> values, size_t row, const Tensor& tensor, const fs::path& path) {
  const auto bad = std::find_if(values.begin(), values.end(), [](float value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  fail("{}: tensor '{}' has {} at row {}, column {}; weights must be finite as float32", path.string(),
       printable(tensor.name), std::isnan(*bad) ? "a NaN" : "an infinity", row, bad - values.begin());
}

}  // namespace

WeightSource::WeightSource(const fs::path& path) : path_(path) {
  if (lower_case(path.extension().string()) == ".npy") {
    const NpyReader& npy = npy_.emplace(path);
    if (npy.shape().size() != 2) {
      fail("{} holds a {}-dimensional array; save a matrix of outputs by inputs", path.string(), npy.shape().size());
    }
    tensors_.push_back({"weight", {}, nullptr, npy.shape(), npy.bytes()});
    return;
  }
  if (is_lone_safetensors(path)) {
    tensors_ = read_safetensors(safetensors_.emplace(path).bytes(), path.string());
  } else {
    path_ = checkpoint_.emplace(path).path();
    if (checkpoint_->packed() != nullptr) {
      fail("{} is packed for lowbit's own kernels; give the original model, or the GGUF file that unpack makes of it",
           path.string());
    }
  }
  for (const Tensor& tensor : tensors()) {
    if (tensor.format == nullptr && tensor.type_name != "F64") {
      fail("{}: tensor '{}' is stored as {}; use weights in F16, BF16, F32 or F64", path_.string(),
           printable(tensor.name), tensor.type_name);
    }
  }
}

bool WeightSource::includes(const fs::path& file) const {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return false;
  if (fs::is_directory(path_, ignored)) return is_under(path_, file);
  if (const std::optional<ShardName> shard = ShardName::parse(path_.filename().string())) {
    for (int number = 1; number <= shard->count; ++number) {
      if (is_same_file(path_.parent_path() / shard->sibling(number), file)) return true;
    }
  }
  return is_same_file(path_, file);
}

void WeightSource::for_each_row(const Tensor& tensor, const RowVisitor& visit) const {
  if (tensor.bytes.empty()) return;
  std::vector<float> values(tensor.shape.empty() ? 1 : tensor.shape.back());
  const size_t rows = count_values(tensor, path_.string()) / values.size();
  const size_t row_bytes = tensor.bytes.size() / rows;
  size_t released = 0;
  for (size_t row = 0; row < rows; ++row) {
    decode(tensor, row * values.size(), values);
    check_finite(values, row, tensor, path_);
    visit(row, values);
    if (const size_t end = (row + 1) * row_bytes; end - released >= kReleaseBytes || row + 1 == rows) {
      release(tensor.bytes.subspan(released, end - released));
      released = end;
    }
  }
  if (checkpoint_) checkpoint_->expect_unchanged();
  if (safetensors_) safetensors_->expect_unchanged();
  if (npy_) npy_->file().expect_unchanged();
}

void WeightSource::decode(const Tensor& tensor, size_t first, std::span<float> values) const {
  if (npy_) {
    npy_->read(first, values);
  } else if (tensor.format == &formats::kI2_S) {
    std::vector<std::byte> plain(formats::kTernary.bytes_for(values.size()));
    if (!TernaryRows::stored(tensor).read(first / values.size(), plain)) {
      fail("{}: tensor '{}' is not ternary, as I2_S must be; download it again", path_.string(),
           printable(tensor.name));
    }
    formats::kTernary.decode(plain.data(), values.size(), values.data());
  } else if (tensor.format != nullptr) {
    tensor.format->decode(tensor.bytes.data() + tensor.format->bytes_for(first), values.size(), values.data());
  } else {
    for (size_t i = 0; i < values.size(); ++i) {
      double wide = 0;
      std::memcpy(&wide, tensor.bytes.data() + (first + i) * sizeof wide, sizeof wide);
      values[i] = static_cast<float>(wide);
    }
  }
}

void WeightSource::release(std::span<const std::byte> bytes) const {
  if (checkpoint_) checkpoint_->release(bytes);
  if (safetensors_) safetensors_->release(bytes);
  if (npy_) npy_->file().release(bytes);
}

}  // namespace lowbit
