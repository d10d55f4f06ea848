#include "convert/convert.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "convert/gguf_general.h"
#include "convert/gguf_rotations.h"
#include "convert/gguf_settings.h"
#include "formats/catalog.h"
#include "io/packed/packed_file.h"
#include "io/printable.h"
#include "model/load/embedder_files.h"
#include "model/load/stored_rows.h"
#include "model/load/tensor_suffixes.h"
#include "model/load/write_config.h"

namespace lowbit {
namespace {

/// GGUF stores NVFP4's per-tensor scale in a separate tensor from its blocks.
bool has_scale_tensor(const Format& format) {
  return format.scales_whole_tensors();
}

const Format* gguf_format(const Format& format) {
  return has_scale_tensor(format) ? &formats::kNvFp4Direct : &format;
}

void check_matrix(std::string_view name, size_t inputs, const Format& format, const Family& family) {
  const Format& blocks = *gguf_format(format);
  if (!blocks.gguf_type) {
    fail(
        "GGUF has no type for {}, the format of tensor {}; keep a .lowbit file, or use --weights q8_0 or another that "
        "it has",
        format.name, printable(name));
  }
  if (blocks.pads_rows && inputs % blocks.block_values != 0) {
    fail("GGUF needs whole blocks of {}, and tensor {} has rows of {}; keep a .lowbit file, or use another format",
         format.name, printable(name), inputs);
  }
  if (has_scale_tensor(format) && !(name.starts_with("blk.") && gguf_family(family).gguf_scales_matrices)) {
    fail("GGUF has no place for the {} scale of tensor {} in a {} model; keep a .lowbit file, or use nvfp4-direct",
         format.name, printable(name), family.name);
  }
}

void check_has_place_in_gguf(std::string_view name) {
  for (const std::string_view suffix : {kLowRankVSuffix, kKeyScaleSuffix, kValueScaleSuffix, kChannelScalesSuffix}) {
    if (!name.ends_with(suffix)) continue;
    fail(
        "GGUF has no place for tensor {}, a low-rank branch or a calibrated scale; keep a .lowbit file, or start from "
        "the original model",
        printable(name));
  }
}

/// GGUF has one type for all the experts of a stack, and their biases only as a stack too.
void check_experts_stack(const ModelPlan& plan) {
  std::map<std::string_view, const Format*> formats;
  for (const PlannedMatrix& matrix : plan.matrices) {
    if (matrix.gguf_tensor.empty()) continue;
    const bool has_own_bias = matrix.bias && matrix.bias->tensor->shape.size() == 1;
    if (has_own_bias || formats.try_emplace(matrix.gguf_tensor, matrix.format).first->second != matrix.format) {
      fail("GGUF needs the experts of tensor {} in one format and without biases; keep a .lowbit file",
           matrix.gguf_tensor);
    }
  }
}

/// A GGUF header, and a callback for each tensor that writes its data.
class GgufOutput {
 public:
  explicit GgufOutput(const Family& model_family) : family(model_family) {}

  const Family& family;
  GgufWriter gguf;

  void add(std::string_view name, const std::vector<size_t>& shape, const Format& format,
           PackedWriter::Producer produce) {
    check_has_place_in_gguf(name);
    size_t values = 1;
    for (const size_t size : shape) values *= size;
    const size_t bytes = format.bytes_for(values) + format.tensor_trailer_bytes;
    gguf.add_tensor(name, shape, *format.gguf_type, bytes);
    total_ += round_up(bytes, GgufWriter::kDefaultAlignment);
    producers_.push_back(std::move(produce));
  }

  void add_vector(std::string_view name, const std::vector<float>& values) {
    add_floats(name, {values.size()}, values);
  }

  void add_floats(std::string_view name, const std::vector<size_t>& shape, const std::vector<float>& values) {
    add(name, shape, formats::kF32, [values](const ByteSink& sink) { sink(std::as_bytes(std::span(values))); });
  }

  uint64_t tensor_bytes() const { return total_; }

  void write(AtomicFile& file, Reporter& reporter) const {
    file.write(gguf.header());
    uint64_t done = 0;
    const ByteSink sink = [&](std::span<const std::byte> bytes) {
      file.write(bytes);
      if (!bytes.empty()) reporter.progress("unpacking", done += bytes.size(), total_);
    };
    for (const auto& produce : producers_) {
      produce(sink);
      sink(std::vector<std::byte>(round_up(done, GgufWriter::kDefaultAlignment) - done));
    }
  }

 private:
  std::vector<PackedWriter::Producer> producers_;
  uint64_t total_ = 0;
};

/// Permutes each head's rows so that RoPE pairs are adjacent, as llama.cpp's converter does. `rows` is whole heads.
void interleave(std::span<const std::byte> rows, size_t row_bytes, size_t head, const ByteSink& sink) {
  std::vector<std::byte> ordered(rows.size());
  const SourceRows order{nullptr, 0, rows.size() / row_bytes, head};
  for (size_t row = 0; row < order.count; ++row) {
    std::ranges::copy(rows.subspan(row * row_bytes, row_bytes), &ordered[order.index(row) * row_bytes]);
  }
  sink(ordered);
}

std::vector<std::byte> all_rows(const Checkpoint& checkpoint, const SourceRows& rows, ThreadPool& pool) {
  std::vector<std::byte> bytes;
  stream_rows(checkpoint, rows, pool,
              [&](std::span<const std::byte> piece) { bytes.insert(bytes.end(), piece.begin(), piece.end()); });
  return bytes;
}

void drop_row_scales(std::vector<std::byte>& rows, size_t count) {
  const size_t size = rows.size() / count - sizeof(float);
  for (size_t row = 0; row < count; ++row) {
    std::memmove(&rows[row * size], &rows[row * size + (row + 1) * sizeof(float)], size);
  }
  rows.resize(count * size);
}

/// The per-tensor scale, which every row starts with, times the source's ".scale" tensor if there is one.
float tensor_scale(const Checkpoint& checkpoint, const Tensor& tensor, ThreadPool& pool) {
  float scale = 0;
  std::memcpy(&scale, all_rows(checkpoint, {&tensor, 0, 1}, pool).data(), sizeof scale);
  float earlier = 1;
  if (const Tensor* beside = checkpoint.find_tensor(with_suffix(tensor.name, "scale"))) {
    beside->format->decode(beside->bytes.data(), 1, &earlier);
  }
  return scale * earlier;
}

/// How GGUF orders a folder's matrix.
struct GgufOrder {
  size_t rope_head = 0;  ///< The head size for interleaving RoPE pairs, or 0.
  HeadTiling rows{};
  HeadTiling columns{};

  bool is_same() const { return rope_head == 0 && rows.groups == 0 && columns.groups == 0; }
};

/// Moves the items of `item_bytes` each to their places in GGUF. `per_item` is the rows or columns in an item.
void tile_heads(std::span<std::byte> items, size_t item_bytes, size_t per_item, const HeadTiling& tiling) {
  if (tiling.groups == 0) return;
  const std::vector<std::byte> before(items.begin(), items.end());
  for (size_t item = 0; item < items.size() / item_bytes; ++item) {
    std::copy_n(&before[item * item_bytes], item_bytes,
                &items[tiling.gguf_index(item * per_item) / per_item * item_bytes]);
  }
}

void add_matrix(GgufOutput& output, std::string_view name, const Checkpoint& checkpoint, const Tensor& tensor,
                const GgufOrder& order, ThreadPool& pool) {
  const Format& format = file_format(checkpoint, tensor);
  check_matrix(name, tensor.shape.back(), format, output.family);
  const size_t moved_head = order.columns.head_size;
  if (order.columns.groups != 0 && moved_head % gguf_format(format)->block_values != 0) {
    fail("GGUF reorders heads of {} columns in tensor {}, which are not whole blocks of {}; use another format",
         moved_head, printable(name), format.name);
  }
  const auto produce = [&checkpoint, &tensor, &format, &pool, order, moved_head](const ByteSink& sink) {
    if (order.is_same() && !has_scale_tensor(format)) {
      stream_file_rows(checkpoint, tensor, pool, sink);
      if (format.tensor_trailer_bytes != 0) sink(checkpoint.packed()->bytes(*checkpoint.stored(tensor)->verbatim));
      return;
    }
    std::vector<std::byte> rows = all_rows(checkpoint, {&tensor, 0, tensor.shape[0]}, pool);
    if (has_scale_tensor(format)) drop_row_scales(rows, tensor.shape[0]);
    const size_t row_bytes = rows.size() / tensor.shape[0];
    for (size_t first = 0; first < rows.size(); first += row_bytes) {
      tile_heads(std::span(rows).subspan(first, row_bytes), gguf_format(format)->bytes_for(moved_head), moved_head,
                 order.columns);
    }
    tile_heads(rows, row_bytes, 1, order.rows);
    interleave(rows, row_bytes, order.rope_head, sink);
  };
  output.add(name, tensor.shape, *gguf_format(format), produce);
  if (has_scale_tensor(format)) output.add_vector(with_suffix(name, "scale"), {tensor_scale(checkpoint, tensor, pool)});
}

void copy_gguf_tensors(const Checkpoint& checkpoint, GgufOutput& output, ThreadPool& pool) {
  std::set<std::string> merged;
  for (const Tensor& tensor : checkpoint.tensors()) {
    if (has_scale_tensor(*tensor.format)) merged.insert(with_suffix(tensor.name, "scale"));
  }
  for (const Tensor& tensor : checkpoint.tensors()) {
    if (is_tiled(checkpoint, tensor)) {
      add_matrix(output, tensor.name, checkpoint, tensor, {}, pool);
    } else if (!merged.contains(tensor.name)) {
      output.add(tensor.name, tensor.shape, *tensor.format, [&tensor](const ByteSink& sink) { sink(tensor.bytes); });
    }
  }
}

/// Each matrix of a layer's experts becomes one tensor, [experts, outputs, inputs], however the folder had it. Other
/// matrices that share a tensor only in the folder get one each.
void add_regrouped_matrices(const Checkpoint& checkpoint, const ModelPlan& plan, GgufOutput& output, ThreadPool& pool) {
  std::map<std::string_view, std::vector<const PlannedMatrix*>> stacks;
  for (const PlannedMatrix& matrix : plan.matrices) {
    if (!matrix.gguf_tensor.empty()) stacks[matrix.gguf_tensor].push_back(&matrix);
  }
  for (const auto& [name, matrices] : stacks) {
    const SourceRows& first = matrices.front()->rows;
    std::vector<size_t> shape = {first.count, first.inputs()};
    if (matrices.front()->is_expert) shape.insert(shape.begin(), matrices.size());
    check_matrix(name, first.inputs(), first.format(), output.family);
    output.add(name, shape, first.format(), [&checkpoint, &pool, parts = matrices](const ByteSink& sink) {
      for (const PlannedMatrix* part : parts) stream_rows(checkpoint, part->rows, pool, sink);
    });
  }
}

void add_parameter(std::string_view name, const PlannedParameter& parameter, GgufOutput& output) {
  std::vector<float> values = *parameter.values;
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(values));
  tile_heads(bytes, bytes.size() / parameter.name.shape.front(), 1, parameter.name.row_tiling);
  output.add_floats(name, parameter.name.shape, values);
}

void add_folder_tensors(const Checkpoint& checkpoint, const ModelPlan& plan, GgufOutput& output, ThreadPool& pool) {
  std::map<const Tensor*, const PlannedMatrix*> matrix_of;
  for (const PlannedMatrix& matrix : plan.matrices) {
    matrix_of[matrix.rows.tensor] = &matrix;
    if (matrix.bias) matrix_of[matrix.bias->tensor] = &matrix;
  }
  const bool interleaves = gguf_family(plan.family).gguf_interleaves_heads;
  for (const auto& [tensor, name] : plan.gguf_names) {
    const PlannedMatrix* matrix = matrix_of[tensor];
    if (plan.parameters.contains(tensor)) {
      add_parameter(name, plan.parameters.at(tensor), output);
      continue;
    }
    const size_t head = interleaves && matrix != nullptr ? matrix->rope_head : 0;
    if (plan.holds_matrices(*tensor)) {
      const GgufOrder order =
          matrix != nullptr ? GgufOrder{head, matrix->row_tiling, matrix->column_tiling} : GgufOrder();
      if (matrix == nullptr || matrix->gguf_tensor.empty()) add_matrix(output, name, checkpoint, *tensor, order, pool);
      continue;
    }
    std::vector<float> stored(tensor->values());
    tensor->format->decode(tensor->bytes.data(), stored.size(), stored.data());
    const bool less_one = plan.family.stores_norms_less_one && name.ends_with("norm.weight");
    const SourceRows order{tensor, 0, stored.size(), name.ends_with(".bias") ? head : 0};
    std::vector<float> values(stored.size());
    for (size_t i = 0; i < stored.size(); ++i) values[order.index(i)] = less_one ? stored[i] + 1 : stored[i];
    output.add_floats(name, tensor->shape.empty() ? std::vector<size_t>{1} : tensor->shape, values);
  }
}

void add_folder_settings(const Checkpoint& checkpoint, const ModelPlan& plan, GgufOutput& output) {
  check_experts_stack(plan);
  for (const auto& [name, values] : write_gguf_config(plan, output.gguf)) output.add_vector(name, values);
  write_gguf_rotations(checkpoint, plan, output.gguf);
  write_gguf_embedder(checkpoint, plan, output.gguf);
  add_gguf_name(checkpoint, plan, output.gguf);
  add_gguf_text_settings(checkpoint, plan.spec.vocabulary, output.gguf);
}

}  // namespace

void check_fits_gguf(const Checkpoint& checkpoint, const ModelPlan& plan) {
  GgufOutput unused(plan.family);
  if (checkpoint.container() != Container::gguf) add_folder_settings(checkpoint, plan, unused);
  for (const auto& [tensor, name] : plan.gguf_names) check_has_place_in_gguf(name);
  for (const PlannedMatrix& matrix : plan.matrices) {
    const Tensor& tensor = *matrix.rows.tensor;
    const Format& source = is_tiled(checkpoint, tensor) ? file_format(checkpoint, tensor) : *tensor.format;
    const Format& format = matrix.format->is_ternary() && source.holds_trits() ? source : *matrix.format;
    check_matrix(plan.gguf_names.at(&tensor), tensor.shape.back(), format, plan.family);
  }
}

size_t most_gguf_bytes(const Checkpoint& checkpoint, const ModelPlan& plan) {
  // A tensor's entry in the header, with a name of 64 bytes, and its padding.
  constexpr size_t kPerTensor = 160;
  constexpr size_t kLaterKeys = 1024;
  GgufOutput output(plan.family);
  const bool is_from_gguf = checkpoint.container() == Container::gguf;
  is_from_gguf ? copy_gguf_settings(checkpoint, output.gguf) : add_folder_settings(checkpoint, plan, output);
  size_t bytes = output.gguf.header().size() + output.tensor_bytes() + kLaterKeys;
  std::set<const Tensor*> tiled;
  for (const PlannedMatrix& matrix : plan.matrices) {
    bytes += matrix.rows.count * matrix.format->bytes_for(matrix.rows.inputs()) + kPerTensor;
    tiled.insert(matrix.rows.tensor);
  }
  for (const Tensor* tensor : plan.tensors) {
    if (tiled.contains(tensor)) continue;
    if (!plan.gguf_names.contains(tensor)) {
      bytes += is_from_gguf ? tensor->bytes.size() + kPerTensor : 0;
    } else if (plan.holds_matrices(*tensor)) {
      // A tied head that the source repeats is written twice.
      bytes += tensor->rows() * plan.head()->format->bytes_for(tensor->shape.back()) + kPerTensor;
    } else {
      bytes += tensor->values() * sizeof(float) + kPerTensor;
    }
  }
  return bytes;
}

void convert_to_gguf(const Checkpoint& checkpoint, AtomicFile& file, ThreadPool& pool, Reporter& reporter,
                     const Preset* preset) {
  const StandardFloatMode mode;
  // The tensors of a GGUF source are copied whether they are planned or not, and its prediction layer may be unpacked.
  const bool is_from_gguf = checkpoint.container() == Container::gguf;
  const ModelPlan plan =
      plan_model(checkpoint, {.weights = "keep", .omits_prediction_layer = is_from_gguf}, pool, reporter);
  GgufOutput output(plan.family);
  if (is_from_gguf) {
    copy_gguf_settings(checkpoint, output.gguf);
    copy_gguf_tensors(checkpoint, output, pool);
  } else {
    add_folder_settings(checkpoint, plan, output);
    add_folder_tensors(checkpoint, plan, output, pool);
    add_regrouped_matrices(checkpoint, plan, output, pool);
  }
  if (checkpoint.has_rescaled_channels() && !checkpoint.metadata().contains(kRescaledChannelsKey))
    output.gguf.add_bool(kRescaledChannelsKey, true);
  add_gguf_file_type(checkpoint, plan, preset, output.gguf);
  output.write(file, reporter);
}

}  // namespace lowbit
