#include "lab/quantize/revision.h"

#include <algorithm>
#include <map>
#include <utility>

#include "formats/catalog.h"
#include "model/load/tensor_suffixes.h"

namespace lowbit {
namespace {

PlannedMatrix same_rows_of(const Tensor& tensor, const SourceRows& rows) {
  return {{&tensor, rows.first, rows.count, rows.interleaved_head}, tensor.format};
}

}  // namespace

Revision::Revision(const ModelReader& reader, const std::filesystem::path& folder)
    : reader_(reader), pool_(reader.compute().pool), plan_(reader.plan()), file_(folder) {}

void Revision::remove(const Tensor* tensor) {
  if (tensor == nullptr) return;
  std::erase(plan_.tensors, tensor);
  plan_.gguf_names.erase(tensor);
  std::erase_if(plan_.matrices, [&](const PlannedMatrix& matrix) { return matrix.rows.tensor == tensor; });
}

const Tensor& Revision::put(const Tensor& sibling, std::string_view suffix, const Format& format,
                            std::vector<size_t> shape, std::span<const std::byte> bytes) {
  entries_.push_back({{with_suffix(sibling.name, suffix), std::string(format.name), &format, std::move(shape), {}},
                      file_.size(),
                      bytes.size()});
  file_.write(bytes);

  const Tensor& tensor = entries_.back().tensor;
  const Tensor* replaced = reader_.beside(sibling, suffix);
  plan_.tensors.insert(std::ranges::find(plan_.tensors, replaced), &tensor);
  plan_.gguf_names[&tensor] = with_suffix(reader_.plan().gguf_names.at(&sibling), suffix);
  remove(replaced);
  return tensor;
}

void Revision::put_vector(const Tensor& sibling, std::string_view suffix, std::span<const float> values) {
  put(sibling, suffix, formats::kF32, {values.size()}, std::as_bytes(values));
}

/// Puts them in the order in which the source has its rows.
const Tensor& Revision::put_rows(std::span<const FloatMatrix> parts, std::string_view suffix, const EncodedRows& rows) {
  std::vector<std::byte> ordered(rows.bytes.size());
  size_t next = 0;
  for (const FloatMatrix& part : parts) {
    const SourceRows& source = part.planned->rows;
    for (size_t row = 0; row < source.count; ++row) {
      std::copy_n(rows.row(next++), rows.row_bytes(), &ordered[source.index(row) * rows.row_bytes()]);
    }
  }
  const Tensor& old = parts[0].tensor();
  const bool stacks_experts = old.shape.size() == 3;
  return put(old, suffix, *rows.format, stacks_experts ? old.shape : std::vector{next, rows.inputs}, ordered);
}

void Revision::replace_matrix(std::span<const FloatMatrix> parts, const EncodedRows& rows,
                              const LowRankFactors* factors) {
  const Tensor& old = parts[0].tensor();
  for (const std::string_view suffix :
       {std::string_view("scale"), kLowRankVSuffix, kLowRankUSuffix, kChannelScalesSuffix}) {
    remove(reader_.beside(old, suffix));
  }
  const auto is_old = [&](const PlannedMatrix& matrix) { return matrix.rows.tensor == &old; };
  const auto place = std::ranges::find_if(plan_.matrices, is_old) - plan_.matrices.begin();

  std::vector<PlannedMatrix> matrices;
  const auto add_parts = [&](const Tensor& tensor) {
    for (const FloatMatrix& part : parts) matrices.push_back(same_rows_of(tensor, part.planned->rows));
  };
  add_parts(put_rows(parts, "weight", rows));
  if (const ChannelScales& scales = rows.channel_scales) {
    std::vector<std::byte> halves(formats::kF16.bytes_for(scales->size()));
    formats::kF16.encode(scales->data(), scales->size(), halves.data());
    put(old, kChannelScalesSuffix, formats::kF16, {scales->size()}, halves);
  }
  if (factors != nullptr) {
    const Matrix& v = factors->v;
    const Tensor& tensor =
        put(old, kLowRankVSuffix, formats::kBF16, {v.rows, v.columns}, encode_rows(v, {&formats::kBF16}, pool_).bytes);
    matrices.push_back({{&tensor, 0, v.rows}, tensor.format});
    add_parts(put_rows(parts, kLowRankUSuffix, encode_rows(factors->u, {&formats::kBF16}, pool_)));
  }
  plan_.matrices.insert(plan_.matrices.begin() + place, matrices.begin(), matrices.end());
}

void Revision::replace_bias(std::span<const FloatMatrix> parts) {
  std::map<const Tensor*, std::vector<float>> biases;
  for (const FloatMatrix& part : parts) {
    const std::optional<SourceRows>& rows = part.planned->bias;
    if (!rows) continue;
    std::vector<float>& stored = biases[rows->tensor];
    stored.resize(rows->tensor->values());
    for (size_t row = 0; row < part.weights.rows; ++row) {
      stored[rows->index(row)] = part.bias[row] / part.planned->bias_scale;
    }
  }
  for (const auto& [old, stored] : biases)
    put(*old, "bias", formats::kF32, old->shape, std::as_bytes(std::span(stored)));
}

void Revision::replace_norm(const Norm& norm) {
  plan_.rescales_channels = true;
  std::vector<float> stored = norm.weights;
  for (float& value : stored) value -= reader_.norm_offset();
  put_vector(*plan_.norms.at(&norm), "weight", stored);
}

void Revision::set_scale(const Tensor& matrix, std::string_view suffix, float scale) {
  put_vector(matrix, suffix, {&scale, 1});
}

const ModelPlan& Revision::finish() {
  if (entries_.empty()) return plan_;
  plan_.revised = &mapping_.emplace(file_.map());
  for (Entry& entry : entries_) entry.tensor.bytes = plan_.revised->bytes().subspan(entry.offset, entry.size);
  return plan_;
}

}  // namespace lowbit
