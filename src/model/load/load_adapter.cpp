#include "model/load/load_adapter.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "base/decimal.h"
#include "base/error.h"
#include "formats/catalog.h"
#include "io/adapter_checkpoint.h"
#include "io/printable.h"
#include "model/load/packing.h"
#include "model/load/tensor_source.h"
#include "model/load/write_config.h"
#include "model/stack.h"

namespace lowbit {
namespace {

class AdapterLoader {
 public:
  AdapterLoader(const AdapterOption& file, const Family& family, const Model& model)
      : file_(file), files_(file.path), family_(family), model_(model), adapter_{file.name()} {
    for (const auto& entry : files_.factors()) by_name_[std::string(without_wrappers(entry.first))] = &entry;
  }

  Adapter load() && {
    const auto& architectures = gguf_family(family_).gguf_architectures;
    if (files_.is_gguf() && std::ranges::count(architectures, files_.architecture()) == 0) {
      fail("the adapter {} is for a {} model, and this one is {}", file_.path, printable(files_.architecture()),
           architectures[0]);
    }
    for (const Projections& projections : model_.stack().table.projections) {
      auto& branches = adapter_.branches.emplace_back();
      for (size_t index = 0; index < projections.names.size(); ++index)
        branches.push_back(branch_for(projections, index));
    }
    for (const auto& [name, factors] : files_.factors()) {
      if (used_.contains(factors.a)) continue;
      if (is_in_tower(without_wrappers(name)))
        fail(
            "tensor '{}' of the adapter {} is for the vision tower, which takes no adapter; merge it with "
            "merge_and_unload",
            printable(factors.a->name), file_.path);
      fail(
          "tensor '{}' of the adapter {} fits no matrix of this model's layers; use the model that it was trained on. "
          "An adapter of the embeddings, the head or the experts must be merged",
          printable(factors.a->name), file_.path);
    }
    return std::move(adapter_);
  }

 private:
  using Entry = std::pair<const std::string, AdapterCheckpoint::Factors>;

  const Entry* find(size_t layer, const TensorName& name) const {
    const std::string full =
        files_.is_gguf() ? fmt::format("blk.{}.{}", layer, name.gguf)
                         : fmt::format("{}{}.{}", without_wrappers(family_.layer_prefix), layer, name.hugging_face);
    const auto found = by_name_.find(full);
    return found != by_name_.end() ? found->second : nullptr;
  }

  std::unique_ptr<const LowRankBranch> branch_for(const Projections& projections, size_t index) {
    const MatrixName& matrix = projections.names[index];
    const Entry* entry = find(projections.layer, matrix.name);
    // Matrices that are stacked in one tensor share A, and each has some rows of B.
    size_t first_row = 0;
    size_t rows = 0;
    for (const MatrixName& other : projections.names) {
      if (&other == &matrix) first_row = rows;
      if (entry != nullptr ? find(projections.layer, other.name) == entry : &other == &matrix) rows += other.outputs;
    }
    if (entry == nullptr) {
      entry = find(projections.layer, matrix.unstacked);
      first_row = 0;
    }
    if (entry == nullptr) return nullptr;

    const auto [a, b] = entry->second;
    const size_t rank = std::max<size_t>(a->shape[0], 1);
    expect_shape(*a, {rank, projections.inputs()});
    expect_shape(*b, {rows, rank});
    used_.insert(a);
    const bool is_interleaved = files_.is_gguf() && gguf_family(family_).gguf_interleaves_heads;
    return std::make_unique<const LowRankBranch>(
        LowRankBranch{pack({a, 0, rank}, 1, {}, matrix.column_tiling),
                      pack({b, first_row, matrix.outputs, is_interleaved ? matrix.rope_head : 0},
                           file_.scale * files_.scale_for(entry->first, rank), matrix.row_tiling, {})});
  }

  void expect_shape(const Tensor& tensor, const std::vector<size_t>& shape) const {
    if (tensor.shape == shape) return;
    fail(
        "tensor '{}' of the adapter {} has the shape {}, but this model needs {}; use the model that it was trained on",
        printable(tensor.name), file_.path, tensor.shape, shape);
  }

  /// For each of the model's rows or columns, its index in the adapter.
  std::vector<size_t> source_order(size_t count, const HeadTiling& tiling) const {
    const bool is_model_tiled = model_.spec().recurrence.tiles_heads;
    std::vector<size_t> order(count);
    for (size_t i = 0; i < count; ++i)
      order[is_model_tiled ? tiling.gguf_index(i) : i] = files_.is_gguf() ? tiling.gguf_index(i) : i;
    return order;
  }

  Linear pack(const SourceRows& rows, float scale, const HeadTiling& row_tiling, const HeadTiling& column_tiling) {
    PackedMatrix matrix{&formats::kF32, layout_for(model_.isa(), encodings::kF32), rows.count, rows.inputs()};
    std::byte* tiles = adapter_.tiles.emplace_back(matrix.bytes()).data();
    std::fill_n(tiles, matrix.bytes(), std::byte{0});
    matrix.tiles = tiles;
    const std::vector<size_t> source_rows = source_order(matrix.outputs, row_tiling);
    const std::vector<size_t> source_columns = source_order(matrix.inputs, column_tiling);
    std::vector<std::byte> scratch;
    std::vector<float> stored(matrix.inputs);
    std::vector<float> values(matrix.inputs);
    for (size_t row = 0; row < matrix.outputs; ++row) {
      rows.format().decode(rows.read(source_rows[row], scratch), stored.size(), stored.data());
      for (size_t i = 0; i < values.size(); ++i) values[i] = stored[source_columns[i]] * scale;
      if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
        fail_not_finite(rows, source_rows[row]);
      pack_row(matrix, row, reinterpret_cast<const std::byte*>(values.data()), tiles);
    }
    return {matrix, {}, model_.isa(), Activations::f32};
  }

  const AdapterOption& file_;
  const AdapterCheckpoint files_;
  const Family& family_;
  const Model& model_;
  Adapter adapter_;
  std::map<std::string, const Entry*> by_name_;  ///< Without wrappers.
  std::set<const Tensor*> used_;
};

}  // namespace

AdapterOption AdapterOption::parse(const std::string& argument) {
  const size_t colon = argument.rfind(':');
  if (colon == std::string::npos) return {argument};
  std::string_view rest = std::string_view(argument).substr(colon + 1);
  const auto scale = static_cast<float>(take_number(rest).value_or(NAN));
  // A path may have a colon of its own.
  if (!rest.empty() || !std::isfinite(scale)) return {argument};
  return {argument.substr(0, colon), scale};
}

std::string AdapterOption::name() const {
  std::filesystem::path whole = std::filesystem::absolute(path).lexically_normal();
  if (whole.extension() == ".gguf") return whole.stem().string();
  if (!whole.has_filename() || whole.extension() == ".safetensors" || whole.extension() == ".json")
    whole = whole.parent_path();
  return whole.filename().string();
}

Adapter load_adapter(const AdapterOption& file, const Checkpoint& base, const Family& family, const Model& model) {
  if (base.has_rescaled_channels()) {
    fail(
        "{} was quantized with awq or smoothquant, which rescale the inputs that an adapter reads; use a model made "
        "with rtn or gptq",
        base.path().string());
  }
  return AdapterLoader(file, family, model).load();
}

}  // namespace lowbit
