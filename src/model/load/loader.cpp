#include "model/load/loader.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "formats/catalog.h"
#include "io/packed/manifest.h"
#include "io/printable.h"
#include "model/load/tensor_suffixes.h"
#include "model/load/weight_room.h"
#include "model/outputs/head_screen.h"

namespace lowbit {
namespace {

constexpr TensorName kEmbedding{"model.embed_tokens", "token_embd"};
constexpr TensorName kFinalNorm{"model.norm", "output_norm"};
constexpr TensorName kHead{"lm_head", "output"};
constexpr LayerNames kLlamaNames;

bool are_equal(const Checkpoint& checkpoint, const Tensor& a, const Tensor& b) {
  if (a.format != b.format || a.shape != b.shape) return false;
  if (checkpoint.packed() != nullptr) return share_tiles(checkpoint, a, b);
  constexpr size_t kStep = size_t{4} << 20;
  for (size_t at = 0; at < a.bytes.size(); at += kStep) {
    const size_t size = std::min(kStep, a.bytes.size() - at);
    if (std::memcmp(a.bytes.data() + at, b.bytes.data() + at, size) != 0) return false;
    checkpoint.release(a.bytes.subspan(at, size));
    checkpoint.release(b.bytes.subspan(at, size));
  }
  return true;
}

std::string source_format(const Checkpoint& checkpoint, const Tensor& tensor) {
  const StoredTensor* stored = checkpoint.stored(tensor);
  // Hugging Face's packed trits are the one type in use that is no Format.
  return std::string((stored != nullptr ? stored->format : tensor.format ? tensor.format : &formats::kTernary)->name);
}

/// GGUF files, packed files and ternary checkpoints have had their formats chosen.
bool is_float_folder(const Checkpoint& checkpoint, const Config& config) {
  return !config.from_gguf() && checkpoint.packed() == nullptr && !config.has("quantization_config");
}

}  // namespace

Loader::Loader(const Checkpoint& checkpoint, const ModelSettings& settings, const LoadOptions& options, const Isa& isa,
               ThreadPool& pool)
    : checkpoint_(checkpoint),
      family_(settings.family),
      spec_(settings.spec),
      isa_(isa),
      pool_(pool),
      gguf_(checkpoint.container() == Container::gguf),
      tied_head_(settings.config.flag("tie_word_embeddings").value_or(false)),
      source_(checkpoint),
      policy_(options, is_float_folder(checkpoint, settings.config)),
      ternary_(checkpoint, settings.config, options, pool) {}

std::unique_ptr<Weights> Loader::load(std::function<const Encoding&()> choose_ternary, Reporter& reporter) {
  policy_.leave_ternary_kernel_to(std::move(choose_ternary));
  find_weights(reporter);
  std::byte* coarse_tiles = policy_.screen() != nullptr ? place_coarse_head(*policy_.screen()) : nullptr;
  require_room_for_weights(memory_room(), checkpoint_, reports_);
  tiles_.fill(*weights_, isa_, pool_, reporter);
  if (coarse_tiles != nullptr)
    copy_coarsely(weights_->head.weights(), weights_->coarse_head->weights(), coarse_tiles, pool_);
  return std::move(weights_);
}

void Loader::plan(ModelPlan& plan, Reporter& reporter) {
  plan_ = &plan;
  find_weights(reporter);
}

void Loader::find_weights(Reporter& reporter) {
  embedding_and_head();
  weights_->final_norm = norm(kFinalNorm, spec_.width);
  for (size_t index = 0; index < spec_.layers.size(); ++index) weights_->layers.push_back(layer(index));
  source_.refuse_leftovers();

  policy_.finish(reporter);
}

void Loader::embedding_and_head() {
  const auto whole = [&](const TensorName& name, const Tensor& tensor, Epilogue after) {
    SourceRows rows{&tensor, 0, tensor.shape[0]};
    if (tensor.format->tensor_trailer_bytes != 0) rows.ternary = TernaryRows::stored(tensor);
    return linear(name, rows, std::move(after), FormatPolicy::Role::head);
  };
  const std::string embedding_name = full_name(kEmbedding, "weight");
  const std::string head_name = full_name(kHead, "weight");
  // safetensors keeps one name of a shared tensor, and that may be the head's.
  if (tied_head_ && !gguf_ && source_.find(embedding_name) == nullptr) source_.rename(head_name, embedding_name);
  add_names_to_plan(kEmbedding);
  add_names_to_plan(kHead);

  const Tensor& embedding = source_.take(embedding_name, {0, spec_.width});
  const bool has_head = !tied_head_ || source_.find(head_name) != nullptr;
  const Tensor& head = has_head ? source_.take(head_name, embedding.shape) : embedding;
  Epilogue after{.scale = has_head ? output_scale(kHead) : 1};
  if (const std::string bias = full_name(kHead, "bias"); gguf_ && source_.find(bias) != nullptr) {
    after.bias = source_.take_vector(bias, embedding.shape[0]);
  }
  // Some checkpoints write a tied head out a second time.
  const bool is_shared = !has_head || (after.scale == 1 && are_equal(checkpoint_, embedding, head));
  weights_->head = whole(kEmbedding, embedding, is_shared ? after : Epilogue());
  weights_->embedding = weights_->head.weights();
  if (!is_shared) weights_->head = whole(kHead, head, std::move(after));
}

LayerNames Loader::layer_names() const {
  LayerNames names = family_.layer;
  if (!gguf_) return names;
  const auto has = [&](const TensorName& name) { return source_.find(gguf_name(name, "weight")) != nullptr; };
  if (has(kQueryKeyValueStack)) {
    names.query = names.key = names.value = kQueryKeyValueStack;
  } else if (has(kLlamaNames.query)) {
    names.query = kLlamaNames.query;
    names.key = kLlamaNames.key;
    names.value = kLlamaNames.value;
  }
  return names;
}

LayerWeights Loader::layer(size_t index) {
  gguf_prefix_ = fmt::format("blk.{}.", index);
  hugging_face_prefix_ = fmt::format("model.layers.{}.", index);
  const LayerNames names = layer_names();
  const size_t query_width = spec_.heads * spec_.head_size;
  const size_t kv_width = spec_.kv_heads * spec_.head_size;

  LayerWeights layer;
  layer.attention_norm = norm(names.attention_norm, spec_.width);
  projections(spec_.width, {{names.query, query_width, layer.query, true, kLlamaNames.query},
                            {names.key, kv_width, layer.key, true, kLlamaNames.key},
                            {names.value, kv_width, layer.value, false, kLlamaNames.value}});
  layer.query_norm = norm(names.query_norm, spec_.head_size);
  layer.key_norm = norm(names.key_norm, spec_.head_size);
  const auto range = [&](const TensorName& name, std::string_view suffix) {
    const std::optional<float> scale = calibrated(name, suffix);
    return scale ? std::optional(*scale * kCacheScaleTop) : std::nullopt;
  };
  layer.cache_ranges = {range(names.key, kKeyScaleSuffix), range(names.value, kValueScaleSuffix)};
  layer.attended_norm = norm(names.attended_norm, query_width);
  projections(query_width, {{names.output, spec_.width, layer.output}});
  layer.post_attention_norm = norm(names.post_attention_norm, spec_.width);
  layer.ffn_norm = norm(names.ffn_norm, spec_.width);
  projections(spec_.width, {{names.gate, spec_.ffn_width, layer.gate}, {names.up, spec_.ffn_width, layer.up}});
  layer.hidden_norm = norm(names.hidden_norm, spec_.ffn_width);
  projections(spec_.ffn_width, {{names.down, spec_.width, layer.down}});
  layer.post_ffn_norm = norm(names.post_ffn_norm, spec_.width);
  return layer;
}

std::string Loader::full_name(const TensorName& name, std::string_view suffix) const {
  return gguf_ ? gguf_name(name, suffix) : hugging_face_name(name, suffix);
}

std::string Loader::gguf_name(const TensorName& name, std::string_view suffix) const {
  return fmt::format("{}{}.{}", gguf_prefix_, name.gguf, suffix);
}

std::string Loader::hugging_face_name(const TensorName& name, std::string_view suffix) const {
  return fmt::format("{}{}.{}", hugging_face_prefix_, name.hugging_face, suffix);
}

FormatPolicy::Names Loader::names_of(const TensorName& name) const {
  FormatPolicy::Names names = {gguf_name(name, "weight"), hugging_face_name(name, "weight")};
  if (&name == &kEmbedding && tied_head_)
    names.insert(names.end(), {gguf_name(kHead, "weight"), hugging_face_name(kHead, "weight")});
  return names;
}

void Loader::add_names_to_plan(const TensorName& name) {
  if (plan_ == nullptr) return;
  // Any of these that is there is in use, or will be refused as left over.
  for (const std::string_view suffix : kTensorSuffixes) {
    if (const Tensor* tensor = source_.find(full_name(name, suffix))) {
      plan_->gguf_names[tensor] = gguf_name(name, suffix);
    }
  }
}

Norm Loader::norm(const TensorName& name, size_t size) {
  if (name.gguf.empty()) return {};
  add_names_to_plan(name);
  Norm weights = source_.take_vector(full_name(name, "weight"), size);
  if (family_.stores_norms_less_one && !gguf_) {
    for (float& weight : weights) weight += 1;
  }
  const Tensor& tensor = *source_.find(full_name(name, "weight"));
  reports_.push_back({.name = tensor.name,
                      .shape = tensor.shape,
                      .source_format = std::string(tensor.format->name),
                      .format = "f32",
                      .bytes = size * sizeof(float)});
  return weights;
}

void Loader::projections(size_t inputs, std::initializer_list<Projection> list) {
  for (const Projection& projection : list) {
    const std::string name = full_name(projection.name, "weight");
    size_t first_row = 0;
    size_t stacked_rows = 0;
    for (const Projection& other : list) {
      if (&other == &projection) first_row = stacked_rows;
      if (full_name(other.name, "weight") == name) stacked_rows += other.outputs;
    }
    const bool interleaved = projection.turned_by_rope && gguf_ && family_.gguf_interleaves_heads;
    if (interleaved && spec_.ropes[0].rope.pairs() * 2 != spec_.head_size) {
      fail("{} turns only part of each head by RoPE, which its architecture does not define; use the original folder",
           checkpoint_.path().string());
    }
    const TernaryPolicy::Taken taken = ternary_.take(source_, name, stacked_rows, inputs);
    const SourceRows rows{taken.tensor, first_row, projection.outputs, interleaved ? spec_.head_size : 0, taken.rows};
    const std::optional<SourceRows> bias = find_bias(projection, rows, stacked_rows);
    Epilogue after{output_scale(projection.name), read_bias(bias, taken.bias_scale),
                   low_rank_branch(projection.name, rows, stacked_rows)};
    projection.linear = linear(projection.name, rows, std::move(after), FormatPolicy::Role::layer);
    add_names_to_plan(projection.name);
    if (plan_ == nullptr) continue;
    plan_->matrices.back().bias = bias;
    plan_->matrices.back().bias_scale = taken.bias_scale;
  }
}

std::optional<SourceRows> Loader::find_bias(const Projection& projection, const SourceRows& rows, size_t stacked_rows) {
  if (const std::string name = full_name(projection.name, "bias"); source_.find(name) != nullptr) {
    return SourceRows{&source_.take(name, {stacked_rows}), rows.first, rows.count, rows.interleaved_head};
  }
  if (!gguf_ || projection.unstacked.gguf.empty()) return std::nullopt;
  const std::string name = gguf_name(projection.unstacked, "bias");
  if (source_.find(name) == nullptr) return std::nullopt;
  add_names_to_plan(projection.unstacked);
  return SourceRows{&source_.take(name, {rows.count}), 0, rows.count, rows.interleaved_head};
}

std::vector<float> Loader::read_bias(const std::optional<SourceRows>& rows, float scale) const {
  if (!rows) return {};
  const std::vector<float> stored = source_.read_vector(*rows->tensor);
  std::vector<float> bias(rows->count);
  for (size_t row = 0; row < bias.size(); ++row) bias[row] = stored[rows->index(row)] * scale;
  return bias;
}

std::shared_ptr<const LowRankBranch> Loader::low_rank_branch(const TensorName& name, const SourceRows& rows,
                                                             size_t stacked_rows) {
  if (source_.find(full_name(name, kLowRankVSuffix)) == nullptr) return nullptr;
  const Tensor& v = source_.take(full_name(name, kLowRankVSuffix), {0, rows.inputs()});
  const Tensor& u = source_.take(full_name(name, kLowRankUSuffix), {stacked_rows, v.shape[0]});
  if (!v.format->is_float() || !u.format->is_float()) {
    fail("the low-rank branch '{}' is not in f32, f16 or bf16; quantize the model again", printable(v.name));
  }
  constexpr auto kRole = FormatPolicy::Role::branch;
  if (rows.first == 0) stacked_v_ = linear(name, {&v, 0, v.shape[0]}, {}, kRole);
  return std::make_shared<LowRankBranch>(
      LowRankBranch{stacked_v_, linear(name, {&u, rows.first, rows.count, rows.interleaved_head}, {}, kRole)});
}

float Loader::output_scale(const TensorName& name) {
  const std::string scale = full_name(name, "scale");
  return gguf_ && source_.find(scale) != nullptr ? source_.take_scalar(scale) : 1;
}

std::optional<float> Loader::calibrated(const TensorName& name, std::string_view suffix) {
  const std::string tensor = full_name(name, suffix);
  if (source_.find(tensor) == nullptr) return std::nullopt;
  const float scale = source_.take_scalar(tensor);
  if (scale <= 0) fail("tensor '{}' is {}, and a scale must be positive; quantize the model again", tensor, scale);
  return scale;
}

Linear Loader::linear(const TensorName& name, const SourceRows& rows, Epilogue after, FormatPolicy::Role role) {
  const Tensor& tensor = *rows.tensor;
  const Format& format = policy_.choose(rows, role, names_of(name));
  const Encoding& encoding = *format.encoding;
  const bool has_no_scale =
      is_minifloat(encoding.element) && encoding.scale == ScaleType::none && !format.has_row_scale();
  if (after.scale != 1 && has_no_scale && &format != &rows.format()) {
    fail("tensor '{0}' is stored over a scale of {1}, so its numbers may lie beyond {2}; use {2}-scaled",
         printable(tensor.name), after.scale, format.name);
  }
  PackedMatrix matrix{&format, layout_for(isa_, policy_.encoding_for(format)), rows.count, tensor.shape[1]};
  if (plan_ != nullptr) {
    plan_->matrices.push_back({rows, &format});
  } else {
    matrix.tiles = tiles_.place(rows, matrix, *weights_);
  }

  Linear result(matrix, std::move(after), isa_, policy_.input_for(role, calibrated(name, kInputScaleSuffix)));
  report(tensor.name, source_format(checkpoint_, tensor), result);
  return result;
}

std::byte* Loader::place_coarse_head(const Format& format) {
  const PackedMatrix& head = weights_->head.weights();
  PackedMatrix copy{&format, layout_for(isa_, *format.encoding), head.outputs, head.inputs};
  check_coarser(copy, head);
  std::byte* tiles = weights_->memory.allocate(copy.bytes()).data();
  copy.tiles = tiles;
  report("head_screen", std::string(head.format->name),
         weights_->coarse_head.emplace(copy, weights_->head.epilogue(), isa_, Activations::grouped));
  return tiles;
}

void Loader::report(const std::string& name, std::string source, const Linear& linear) {
  const PackedMatrix& matrix = linear.weights();
  const auto kernel_name = [&](size_t tokens) {
    const std::string own = fmt::format("{} {}", isa_.name, linear.kernel_for(tokens).name);
    const MatmulKernel* shared = linear.matrix_kernel_for(tokens);
    return shared == nullptr ? own : fmt::format("{} + {} (matrix unit)", own, shared->name);
  };
  reports_.push_back({.name = name,
                      .shape = {matrix.outputs, matrix.inputs},
                      .source_format = std::move(source),
                      .format = std::string(matrix.format->name),
                      .layout = to_string(matrix.layout),
                      .activations = to_string(linear.input()),
                      .decode_kernel = kernel_name(1),
                      .prefill_kernel = kernel_name(std::numeric_limits<size_t>::max()),
                      .bytes = matrix.bytes()});
}

}  // namespace lowbit
