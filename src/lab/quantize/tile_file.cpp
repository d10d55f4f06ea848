#include "lab/quantize/tile_file.h"

#include <algorithm>
#include <fstream>
#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "io/printable.h"
#include "io/rotation_list.h"
#include "io/weight_files.h"
#include "lab/quantize/weight_source.h"
#include "model/family.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

/// Every header starts with exactly these bytes, so the file can be told from a model without parsing.
constexpr std::string_view kHeaderStart = R"({"__metadata__":{"format":"lowbit-tiles")";
constexpr int kVersion = 1;
constexpr size_t kTileAlignment = 64;

bool is_tile_file(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::string start(sizeof(uint64_t) + kHeaderStart.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start.ends_with(kHeaderStart);
}

bool is_matrix(const Tensor& tensor) {
  return tensor.shape.size() == 2 && !tensor.bytes.empty();
}

/// A safetensors header, for tensors that lie in the order in which they are added.
class Header {
 public:
  void note(const std::string& key, const std::string& value) {
    metadata_ += fmt::format(",{}:{}", json_string(key), json_string(value));
  }

  void add(const std::string& name, std::string_view type, size_t value_bytes, const std::vector<size_t>& shape) {
    if (!names_.insert(name).second) {
      fail("two entries of the output would be named '{}'; rename that tensor in the source", printable(name));
    }
    const size_t begin = data_bytes_;
    data_bytes_ += count_values({name, {}, nullptr, shape, {}}, "the output") * value_bytes;
    entries_ += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", json_string(name), type,
                            fmt::join(shape, ","), begin, data_bytes_);
  }

  /// The next tensor will start at a multiple of kTileAlignment in the file.
  void align_next() { aligned_offset_ = data_bytes_; }

  size_t data_bytes() const { return data_bytes_; }

  /// The header with its length in front. Safetensors allows no gaps between tensors, so spaces here do the aligning.
  std::string bytes() const {
    std::string text = fmt::format("{}{}}}{}}}", kHeaderStart, metadata_, entries_);
    const size_t position = sizeof(uint64_t) + text.size() + aligned_offset_;
    text.append(round_up(position, kTileAlignment) - position, ' ');
    const uint64_t length = text.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
  }

 private:
  static std::string json_string(const std::string& text) {
    try {
      return Json(text).dump();
    } catch (const Json::type_error&) {
      fail("the tensor name '{}' is not UTF-8, so the source is damaged; download it again", printable(text));
    }
  }

  std::string metadata_;
  std::string entries_;
  std::set<std::string> names_ = {"__metadata__"};
  size_t data_bytes_ = 0;
  size_t aligned_offset_ = 0;
};

/// All floats come before all tiles, whose sizes may be odd, so that the floats stay aligned.
Header plan_file(std::span<const Tensor> tensors, const Tiling& tiling) {
  Header header;
  header.note("version", std::to_string(kVersion));
  header.note("tile", fmt::format("{}x{}", tiling.rows, tiling.columns));
  header.note("tile_order", name_of(tiling.order));
  header.note("nibble_order", name_of(tiling.first_nibble));
  header.note("codes", name_of(tiling.codes));
  header.note("scale", scale_name(tiling));
  for (const Tensor& tensor : tensors) {
    if (is_matrix(tensor)) {
      const size_t rows = tiling.scale == Tiling::Scale::tensor ? 1 : tensor.shape[0];
      header.add(tensor.name + ".scales", "F32", sizeof(float), {rows, tiling.scales_per_row(tensor.shape[1])});
    } else {
      header.add(tensor.name, "F32", sizeof(float), tensor.shape);
    }
  }
  header.align_next();
  for (const Tensor& tensor : tensors) {
    if (!is_matrix(tensor)) continue;
    header.note(tensor.name + ".shape", fmt::format("{}x{}", tensor.shape[0], tensor.shape[1]));
    header.add(
        tensor.name + ".tiles", "U8", 1,
        {ceil_div(tensor.shape[0], tiling.rows), ceil_div(tensor.shape[1], tiling.columns), tiling.tile_bytes()});
  }
  return header;
}

/// Writes the data that plan_file describes. It reads each matrix twice, rather than keep scales that grow with it.
class DataWriter {
 public:
  DataWriter(const WeightSource& source, const Tiling& tiling, AtomicFile& file, Reporter& reporter)
      : source_(source), tiling_(tiling), file_(file), reporter_(reporter) {
    for (const Tensor& tensor : source.tensors()) {
      if (is_matrix(tensor)) total_ += 2 * tensor.bytes.size();
    }
  }

  void write() {
    std::vector<std::pair<const Tensor*, float>> largest_scales;
    for (const Tensor& tensor : source_.tensors()) {
      if (is_matrix(tensor)) {
        largest_scales.emplace_back(&tensor, write_scales(tensor));
      } else {
        source_.for_each_row(tensor, [&](size_t, std::span<const float> row) { file_.write(std::as_bytes(row)); });
      }
    }
    for (const auto& [matrix, scale] : largest_scales) write_tiles(*matrix, scale);
  }

 private:
  /// Writes a matrix's scales, and returns the largest, which is the per-tensor scale.
  float write_scales(const Tensor& matrix) {
    const bool whole = tiling_.scale == Tiling::Scale::tensor;
    std::vector<float> scales(tiling_.scales_per_row(matrix.shape[1]));
    float largest = 0;
    source_.for_each_row(matrix, [&](size_t, std::span<const float> values) {
      find_scales(values, scales);
      largest = std::max(largest, *std::max_element(scales.begin(), scales.end()));
      if (!whole) file_.write(std::as_bytes(std::span(scales)));
      count_row(matrix);
    });
    if (whole) file_.write(std::as_bytes(std::span(&largest, 1)));
    return largest;
  }

  void write_tiles(const Tensor& matrix, float whole_scale) {
    std::vector<float> scales(tiling_.scales_per_row(matrix.shape[1]), whole_scale);
    std::vector<uint8_t> strip(tiling_.strip_bytes(matrix.shape[1]));
    source_.for_each_row(matrix, [&](size_t row, std::span<const float> values) {
      const size_t in_strip = row % tiling_.rows;
      if (in_strip == 0) clear_strip(tiling_, strip);
      if (tiling_.scale != Tiling::Scale::tensor) find_scales(values, scales);
      tile_row(tiling_, values, scales, in_strip, strip);
      if (in_strip + 1 == tiling_.rows || row + 1 == matrix.shape[0]) file_.write(std::as_bytes(std::span(strip)));
      count_row(matrix);
    });
  }

  void find_scales(std::span<const float> values, std::span<float> scales) const {
    const size_t group = tiling_.columns_per_scale(values.size());
    for (size_t i = 0; i < scales.size(); ++i) {
      scales[i] = int4_scale(values.subspan(i * group, std::min(group, values.size() - i * group)));
    }
  }

  void count_row(const Tensor& matrix) {
    done_ += matrix.bytes.size() / matrix.shape[0];
    reporter_.progress("tiling weights", done_ / 2, total_ / 2);
  }

  const WeightSource& source_;
  const Tiling& tiling_;
  AtomicFile& file_;
  Reporter& reporter_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
};

void announce_surprises(const WeightSource& source, Reporter& reporter) {
  const auto tensors = source.tensors();
  const auto stacks = std::ranges::count_if(tensors, [](const Tensor& tensor) { return tensor.shape.size() > 2; });
  if (stacks > 0) {
    reporter.notice(fmt::format("tensors of more than two dimensions ({} here) are kept as F32, not tiled", stacks));
  }
  if (source.checkpoint() == nullptr) return;
  if (read_rotation_list(*source.checkpoint()))
    reporter.notice("some matrices are in a Hadamard basis, so your kernel must rotate their inputs");
  const auto architecture = source.checkpoint()->metadata().string("general.architecture");
  const Family* family = find_gguf_family(architecture.value_or(""));
  if (family != nullptr && family->gguf_interleaves_heads) {
    reporter.notice(
        "Q and K rows stay in this GGUF file's order, in which RoPE turns neighbouring rows (2i, 2i + 1); the Hugging "
        "Face folder has the order that turns a head's two halves");
  }
}

}  // namespace

TileFileSummary write_tile_file(const fs::path& source, const fs::path& output, const Tiling& tiling,
                                Reporter& reporter) {
  const StandardFloatMode float_mode;
  refuse_tile_file(source);
  const WeightSource weights(source);
  // Tiles from an earlier run may lie in the model's folder without being part of the model.
  if (!is_tile_file(output) && weights.includes(output)) {
    fail("the output {} is the input or a part of it; choose another name", output.string());
  }
  const auto matrices = static_cast<size_t>(std::ranges::count_if(weights.tensors(), is_matrix));
  if (matrices == 0) fail("{} has no matrix to tile; give weights with two dimensions, neither empty", source.string());
  announce_surprises(weights, reporter);

  const Header header = plan_file(weights.tensors(), tiling);
  const std::string header_bytes = header.bytes();
  AtomicFile file(output);
  file.write(header_bytes);
  DataWriter(weights, tiling, file, reporter).write();
  file.commit();
  return {matrices, weights.tensors().size() - matrices, header_bytes.size() + header.data_bytes()};
}

void refuse_tile_file(const fs::path& path) {
  if (is_tile_file(path)) {
    fail("{} holds tiles for an accelerator's own kernel (pack --tile), not a model; give the one it was made from",
         path.string());
  }
}

}  // namespace lowbit
