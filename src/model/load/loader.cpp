#include "model/load/loader.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <limits>

#include "base/error.h"
#include "formats/catalog.h"
#include "io/packed/manifest.h"
#include "io/printable.h"
#include "model/binder.h"
#include "model/load/tensor_suffixes.h"
#include "model/load/weight_room.h"
#include "model/outputs/head_screen.h"
#include "model/towers/tower_design.h"

namespace lowbit {
namespace {

constexpr TensorName kHead{"lm_head", "output"};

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

SourceRows all_rows_of(const Tensor& tensor) {
  SourceRows rows{&tensor, 0, tensor.shape[0]};
  if (tensor.format->tensor_trailer_bytes != 0) rows.ternary = TernaryRows::stored(tensor);
  return rows;
}

std::string source_format(const Checkpoint& checkpoint, const Tensor& tensor) {
  const StoredTensor* stored = checkpoint.stored(tensor);
  // Hugging Face's packed trits are the one type in use that is no Format.
  return std::string((stored != nullptr ? stored->format : tensor.format ? tensor.format : &formats::kTernary)->name);
}

/// GGUF files, packed files and ternary checkpoints have had their formats chosen. An embedder stays exact, since 8
/// bits move the vector of a short text by up to 4 degrees.
bool is_quantized_by_default(const Checkpoint& checkpoint, const ModelSettings& settings) {
  const Config& config = settings.config;
  return !config.from_gguf() && checkpoint.packed() == nullptr && !is_ternary_folder(config) && !settings.spec.embedder;
}

}  // namespace

Loader::Loader(const Checkpoint& checkpoint, const ModelSettings& settings, const LoadOptions& options, const Isa& isa,
               ThreadPool& pool)
    : checkpoint_(checkpoint),
      family_(settings.family),
      config_(settings.config),
      spec_(settings.spec),
      isa_(isa),
      pool_(pool),
      gguf_(checkpoint.container() == Container::gguf),
      tied_head_(settings.config.flag("tie_word_embeddings").value_or(false) || spec_.pools()),
      omits_prediction_layer_(options.omits_prediction_layer),
      source_(checkpoint, settings.family.is_tower),
      rotations_(checkpoint),
      policy_(options, is_quantized_by_default(checkpoint, settings), spec_.layers.size()),
      ternary_(checkpoint, settings.config, options, pool) {}

std::unique_ptr<Stack> Loader::load(std::function<const Encoding&()> choose_ternary, Reporter& reporter) {
  policy_.leave_ternary_kernel_to(std::move(choose_ternary));
  build_stack(reporter);
  std::byte* coarse_tiles = policy_.screen() != nullptr ? place_coarse_head(*policy_.screen()) : nullptr;
  require_room_for_weights(memory_room(), checkpoint_, reports_);
  tiles_.fill(*stack_, isa_, pool_, reporter);
  if (coarse_tiles != nullptr)
    quantize_head_copy(stack_->head.exact.weights(), stack_->head.coarse->weights(), coarse_tiles, pool_);
  return std::move(stack_);
}

void Loader::plan(ModelPlan& plan, Reporter& reporter) {
  plan_ = &plan;
  build_stack(reporter);
  plan.stack = std::move(stack_);
  plan.views = source_.views();
}

void Loader::build_stack(Reporter& reporter) {
  read_embedding_and_head();
  const bool has_usual_name = gguf_ && !has(family_.final_norm) && has(kUsualFinalNorm);
  if (!spec_.norms_follow_addition)
    read_norm(has_usual_name ? kUsualFinalNorm : family_.final_norm, spec_.width, stack_->final_norm);
  Binder binder(*this, spec_, *stack_);
  if (family_.bind_encoder_inputs != nullptr) stack_->encoder_inputs = family_.bind_encoder_inputs(binder);
  if (spec_.pools()) read_pooler(binder);
  for (size_t layer = 0; layer < spec_.layers.size(); ++layer) {
    binder.start_layer(layer);
    family_.add_blocks(binder);
  }
  read_prediction_layer();
  if (spec_.layer_input_width != 0) read_layer_embeddings();
  source_.refuse_leftovers();
  rotations_.refuse_leftovers();
  if (config_.has("vision_config") && !has_tower_family(family_.name)) {
    reporter.notice("this model also takes pictures or sound; lowbit runs only its text part");
  } else if (config_.has("audio_config")) {
    reporter.notice("this model also takes sound, which lowbit does not");
  }
  policy_.finish(reporter);
}

void Loader::read_embedding_and_head() {
  const auto whole = [&](const TensorName& name, const Tensor& tensor, Epilogue after, const Rotation& rotation) {
    return linear(stem_of(name), all_rows_of(tensor), std::move(after), FormatPolicy::Role::head,
                  names_of(stem_of(name)), rotation);
  };
  const std::string embedding_name = full_name(stem_of(family_.embedding), "weight");
  const std::string head_name = full_name(stem_of(kHead), "weight");
  // safetensors keeps one name of a shared tensor, and that may be the head's.
  if (tied_head_ && !gguf_ && source_.find(embedding_name) == nullptr) {
    for (const std::string_view suffix : {std::string_view("weight"), kChannelScalesSuffix})
      source_.rename(with_suffix(head_name, suffix), with_suffix(embedding_name, suffix));
  }
  add_names_to_plan(stem_of(family_.embedding));
  if (!spec_.pools()) add_names_to_plan(stem_of(kHead));

  const Tensor& embedding = source_.take(embedding_name, {0, spec_.width});
  const bool has_head = !spec_.pools() && (!tied_head_ || source_.find(head_name) != nullptr);
  const Tensor& head = has_head ? source_.take(head_name, embedding.shape) : embedding;
  Epilogue after{.scale = has_head ? output_scale(stem_of(kHead)) : 1};
  if (const std::string bias = full_name(stem_of(kHead), "bias");
      gguf_ && !spec_.pools() && source_.find(bias) != nullptr) {
    after.bias = source_.take_vector(bias, embedding.shape[0]);
  }
  const Rotation embedding_rotation = rotations_.of_embedding(embedding, !has_head);
  const Rotation head_rotation = has_head ? rotations_.of_matrix(head) : embedding_rotation;
  // Some checkpoints write a tied head out a second time.
  const bool is_shared =
      !has_head || (after.scale == 1 && head_rotation == embedding_rotation && are_equal(checkpoint_, embedding, head));
  stack_->head.exact = whole(family_.embedding, embedding, is_shared ? after : Epilogue(), embedding_rotation);
  stack_->embedding = stack_->head.exact.weights();
  if (!is_shared) stack_->head.exact = whole(kHead, head, std::move(after), head_rotation);
}

void Loader::read_layer_embeddings() {
  prefix_ = {};
  const size_t columns = spec_.layers.size() * spec_.layer_input_width;
  const Stem projection = stem_of({"model.per_layer_model_projection", "per_layer_model_proj"});
  const Stem table = stem_of({"model.embed_tokens_per_layer", "per_layer_token_embd"});
  const auto take_rows = [&](const Stem& stem, const std::vector<size_t>& shape) {
    add_names_to_plan(stem);
    const Tensor& tensor = source_.take(full_name(stem, "weight"), shape);
    return all_rows_of(tensor);
  };
  constexpr auto kRole = FormatPolicy::Role::head;
  LayerEmbeddings& stage = stack_->layer_embeddings.emplace();
  stage.projection = linear(projection, take_rows(projection, {columns, spec_.width}), {}, kRole, names_of(projection));

  const SourceRows rows = take_rows(table, {0, columns});
  if (rows.count < stack_->embedding.outputs) {
    fail("{} has per-layer embeddings for {} of its {} tokens; download or convert it again",
         checkpoint_.path().string(), rows.count, stack_->embedding.outputs);
  }
  const Format& format = policy_.choose(rows, kRole, names_of(table), 0);
  const auto file = checkpoint_.file_of(*rows.tensor);
  if (plan_ == nullptr && file != nullptr && !rows.ternary && !format.scales_whole_tensors() && !format.holds_trits()) {
    stage.table = MappedTable{file, rows.tensor->bytes, &rows.format(), &format, columns};
    reports_.push_back(
        {rows.tensor->name, rows.tensor->shape, std::string(rows.format().name), std::string(format.name)});
  } else {
    stage.table = linear(table, rows, {}, kRole, names_of(table)).weights();
  }
  read_norm({"model.per_layer_projection_norm", "per_layer_proj_norm"}, spec_.layer_input_width, stage.norm);
}

void Loader::start_layer(size_t layer) {
  prefix_ = {fmt::format("{}{}.", family_.layer_prefix, layer), fmt::format("blk.{}.", layer)};
}

Loader::Stem Loader::stem_of(const TensorName& name, std::optional<ExpertIndex> expert) const {
  Stem stem{prefix_.hugging_face + std::string(name.hugging_face), prefix_.gguf + std::string(name.gguf)};
  if (const size_t number = stem.hugging_face.find("{}"); expert && number != std::string::npos) {
    stem.hugging_face.replace(number, 2, std::to_string(expert->index));
    // GGUF has no name for one expert's tensor, and a plan needs one that no other has.
    if (!gguf_) stem.gguf += fmt::format(".{}", expert->index);
    if (has_unstacked_experts_) stem.gguf = prefix_.gguf + stem.hugging_face.substr(prefix_.hugging_face.size());
  }
  return stem;
}

std::string Loader::full_name(const Stem& stem, std::string_view suffix) const {
  return fmt::format("{}.{}", gguf_ ? stem.gguf : stem.hugging_face, suffix);
}

bool Loader::has(const TensorName& name) const {
  return source_.find(full_name(stem_of(name), "weight")) != nullptr;
}

bool Loader::has_parameter(const TensorName& name) const {
  return parameter_size(name) != 0;
}

size_t Loader::parameter_size(const TensorName& name) const {
  const Stem stem = stem_of(name);
  const Tensor* tensor = source_.find(gguf_ ? stem.gguf : stem.hugging_face);
  return tensor != nullptr ? tensor->values() : 0;
}

void Loader::pass_over(const TensorName& name) {
  source_.pass_over(full_name(stem_of(name), ""));
}

FormatPolicy::Names Loader::names_of(const Stem& stem) const {
  FormatPolicy::Names names = {stem.gguf + ".weight", stem.hugging_face + ".weight"};
  if (stem.gguf == family_.embedding.gguf && tied_head_) {
    for (const std::string_view head : {kHead.gguf, kHead.hugging_face})
      names.push_back(fmt::format("{}.weight", head));
  }
  return names;
}

void Loader::add_names_to_plan(const Stem& stem) {
  if (plan_ == nullptr) return;
  // Any of these that is there is in use, or will be refused as left over.
  for (const std::string_view suffix : kTensorSuffixes) {
    if (const Tensor* tensor = source_.find(full_name(stem, suffix))) {
      plan_->gguf_names[tensor] = fmt::format("{}.{}", stem.gguf, suffix);
    }
  }
}

void Loader::read_norm(const TensorName& name, size_t size, Norm& norm, bool is_layer_norm) {
  const Stem stem = stem_of(name);
  add_names_to_plan(stem);
  const Tensor& tensor = source_.take(full_name(stem, "weight"), {size});
  norm.weights = source_.read_vector(tensor);
  if (is_layer_norm) norm.bias = source_.take_vector(full_name(stem, "bias"), size);
  if (family_.stores_norms_less_one && !gguf_) {
    for (float& weight : norm.weights) weight += 1;
  }
  if (plan_ != nullptr) plan_->norms[&norm] = &tensor;
  report_floats(tensor);
}

void Loader::read_parameter(const ParameterName& name, Parameter& parameter) {
  const Stem stem = stem_of(name.name);
  const size_t unused_rows = gguf_ ? 0 : name.unused_rows;
  std::vector<size_t> shape = name.shape;
  shape[0] += unused_rows;
  const Tensor& tensor = source_.take_floats(gguf_ ? stem.gguf : stem.hugging_face, shape, name.may_be_quantized);
  parameter = source_.read_vector(tensor);
  parameter.erase(parameter.begin(),
                  parameter.begin() + static_cast<ptrdiff_t>(parameter.size() / shape[0] * unused_rows));
  if (name.from_folder != nullptr && !gguf_) std::ranges::transform(parameter, parameter.begin(), name.from_folder);
  if (!std::ranges::all_of(parameter, [](float value) { return std::isfinite(value); })) {
    fail("tensor '{}' holds a NaN or an infinity; the checkpoint is damaged, so download it again",
         printable(tensor.name));
  }
  parameters_.insert(&tensor);
  report_floats(tensor);
  if (plan_ == nullptr) return;
  plan_->gguf_names[&tensor] = stem.gguf;
  plan_->parameters[&tensor] = {name, &parameter};
}

void Loader::report_floats(const Tensor& tensor) {
  reports_.push_back({.name = tensor.name,
                      .shape = tensor.shape,
                      .source_format = std::string(tensor.format->name),
                      .format = "f32",
                      .bytes = tensor.values() * sizeof(float)});
}

void Loader::read_matrices(std::span<const MatrixName> matrices, size_t inputs, std::optional<ExpertIndex> expert,
                           Projections& into) {
  const auto stack_of = [&](const MatrixName& matrix) { return full_name(stem_of(matrix.name, expert), "weight"); };
  into.linears.reserve(matrices.size());
  last_stems_.clear();
  for (const MatrixName& matrix : matrices) {
    const Stem stem = stem_of(matrix.name, expert);
    size_t first_row = 0;
    std::vector<size_t> shape = {0, inputs};
    // A tensor has one format, so an override for any of its matrices holds for all of them.
    FormatPolicy::Names names;
    bool is_apart_in_gguf = false;
    for (const MatrixName& other : matrices) {
      if (&other == &matrix) first_row = shape[0];
      if (stack_of(other) != stack_of(matrix)) continue;
      shape[0] += other.outputs;
      is_apart_in_gguf |= other.name.gguf != matrix.name.gguf;
      std::ranges::move(names_of(stem_of(other.name, expert)), std::back_inserter(names));
    }
    if (expert && !has_unstacked_experts_ && (gguf_ || matrix.name.hugging_face.find("{}") == std::string_view::npos)) {
      first_row += expert->index * shape[0];
      shape.insert(shape.begin(), expert->count);
    }
    const size_t tensor_rows = shape.size() == 2 ? shape[0] : shape[0] * shape[1];
    const size_t interleaved_head = gguf_ && family_.gguf_interleaves_heads ? matrix.rope_head : 0;
    if (interleaved_head != 0 && spec_.ropes[0].rope.pairs() * 2 != interleaved_head) {
      fail("{} turns only part of each head by RoPE, which its architecture does not define; use the original folder",
           checkpoint_.path().string());
    }

    const TernaryPolicy::Taken taken = ternary_.take(source_, stack_of(matrix), shape);
    const SourceRows rows{taken.tensor, first_row, matrix.outputs, interleaved_head, taken.rows};
    const std::optional<SourceRows> bias = find_bias(stem, matrix, rows, shape);
    Epilogue after{output_scale(stem), read_bias(bias, taken.bias_scale), low_rank_branch(stem, rows, tensor_rows)};
    const auto role = into.is_exact ? FormatPolicy::Role::router : layer_role_;
    const Rotation rotation =
        rotations_.of_matrix(*taken.tensor, spec_.recurrence.tiles_heads ? matrix.column_tiling : HeadTiling());
    if (!into.linears.empty() && rotation != into.linears.front().weights().rotation) {
      fail("{} has a Hadamard rotation for only some of the matrices that share an input with '{}'; use another file",
           checkpoint_.path().string(), printable(taken.tensor->name));
    }
    // A rotation mixes the columns, so they can neither be scaled one by one nor moved to GGUF's order.
    HeadTiling column_tiling = matrix.column_tiling;
    if (rotation) {
      into.can_rescale = false;
      column_tiling.groups = 0;
    }
    read_clamps(stem, into);
    const size_t moved_head = !gguf_ && column_tiling.groups != 0 ? column_tiling.head_size : 0;
    last_stems_[&into.linears.emplace_back(linear(stem, rows, std::move(after), role, names, rotation, moved_head))] =
        stem;
    add_names_to_plan(stem);
    if (plan_ == nullptr) continue;
    PlannedMatrix& planned = plan_->matrices.back();
    planned.linear = &into.linears.back();
    planned.bias = bias;
    planned.bias_scale = taken.bias_scale;
    planned.rope_head = matrix.rope_head;
    planned.row_tiling = matrix.row_tiling;
    planned.column_tiling = column_tiling;
    planned.is_expert = expert.has_value();
    if (expert || is_apart_in_gguf) planned.gguf_tensor = stem_of(matrix.name).gguf + ".weight";
  }
}

CacheRanges Loader::read_cache_ranges(const Linear& keys, const Linear& values) {
  const auto range = [&](const Linear& linear, std::string_view suffix) {
    const std::optional<float> scale = calibrated(last_stems_.at(&linear), suffix);
    return scale ? std::optional(*scale * kCacheScaleTop) : std::nullopt;
  };
  return {range(keys, kKeyScaleSuffix), range(values, kValueScaleSuffix)};
}

std::optional<SourceRows> Loader::find_bias(const Stem& stem, const MatrixName& matrix, const SourceRows& rows,
                                            std::vector<size_t> shape) {
  shape.pop_back();
  if (const std::string name = full_name(stem, "bias"); source_.find(name) != nullptr) {
    return SourceRows{&source_.take_floats(name, shape), rows.first, rows.count, rows.interleaved_head};
  }
  if (!gguf_ || matrix.unstacked.gguf.empty()) return std::nullopt;
  const std::string name = full_name(stem_of(matrix.unstacked), "bias");
  if (source_.find(name) == nullptr) return std::nullopt;
  add_names_to_plan(stem_of(matrix.unstacked));
  return SourceRows{&source_.take_floats(name, {rows.count}), 0, rows.count, rows.interleaved_head};
}

std::vector<float> Loader::read_bias(const std::optional<SourceRows>& rows, float scale) const {
  if (!rows) return {};
  const Format& format = *rows->tensor->format;
  std::vector<float> stored(rows->count);
  format.decode(&rows->tensor->bytes[format.bytes_for(rows->first)], stored.size(), stored.data());
  std::vector<float> bias(rows->count);
  for (size_t row = 0; row < bias.size(); ++row) bias[row] = stored[rows->index(row) - rows->first] * scale;
  return bias;
}

std::shared_ptr<const LowRankBranch> Loader::low_rank_branch(const Stem& stem, const SourceRows& rows,
                                                             size_t tensor_rows) {
  if (source_.find(full_name(stem, kLowRankVSuffix)) == nullptr) return nullptr;
  const Tensor& v = source_.take(full_name(stem, kLowRankVSuffix), {0, rows.inputs()});
  const Tensor& u = source_.take(full_name(stem, kLowRankUSuffix), {tensor_rows, v.shape[0]});
  if (!v.format->is_float() || !u.format->is_float()) {
    fail("the low-rank branch '{}' is not in f32, f16 or bf16; quantize the model again", printable(v.name));
  }
  constexpr auto kRole = FormatPolicy::Role::branch;
  if (rows.first == 0) branch_inputs_[&v] = linear(stem, {&v, 0, v.shape[0]}, {}, kRole, {});
  return std::make_shared<LowRankBranch>(LowRankBranch{
      branch_inputs_.at(&v), linear(stem, {&u, rows.first, rows.count, rows.interleaved_head}, {}, kRole, {})});
}

float Loader::output_scale(const Stem& stem) {
  const std::string scale = full_name(stem, "scale");
  const Tensor* tensor = source_.find(scale);
  return gguf_ && tensor != nullptr && !parameters_.contains(tensor) ? source_.take_scalar(scale) : 1;
}

std::optional<float> Loader::calibrated(const Stem& stem, std::string_view suffix) {
  const std::string tensor = full_name(stem, suffix);
  if (source_.find(tensor) == nullptr) return std::nullopt;
  const float scale = source_.take_scalar(tensor);
  if (scale <= 0) fail("tensor '{}' is {}, and a scale must be positive; quantize the model again", tensor, scale);
  return scale;
}

ChannelScales Loader::channel_scales(const Stem& stem, size_t inputs) {
  const std::string tensor = full_name(stem, kChannelScalesSuffix);
  if (source_.find(tensor) == nullptr) return nullptr;
  std::vector<float> scales = source_.take_vector(tensor, inputs);
  if (!last_channel_scales_ || *last_channel_scales_ != scales)
    last_channel_scales_ = std::make_shared<const std::vector<float>>(std::move(scales));
  return last_channel_scales_;
}

Linear Loader::linear(const Stem& stem, const SourceRows& rows, Epilogue after, FormatPolicy::Role role,
                      const FormatPolicy::Names& names, const Rotation& rotation, size_t moved_head) {
  const Tensor& tensor = *rows.tensor;
  const Format& format = policy_.choose(rows, role, names, moved_head);
  const Encoding& encoding = *format.encoding;
  const bool has_no_scale =
      is_minifloat(encoding.element) && encoding.scale == ScaleType::none && !format.has_row_scale();
  if (after.scale != 1 && has_no_scale && &format != &rows.format()) {
    fail("tensor '{0}' is stored over a scale of {1}, so its numbers may lie beyond {2}; use {2}-scaled",
         printable(tensor.name), after.scale, format.name);
  }
  PackedMatrix matrix{&format, layout_for(isa_, policy_.encoding_for(format)), rows.count, rows.inputs()};
  matrix.rotation = rotation;
  if (role != FormatPolicy::Role::branch) matrix.channel_scales = channel_scales(stem, rows.inputs());
  if (plan_ != nullptr) {
    plan_->matrices.push_back(
        {.rows = rows, .format = &format, .has_open_format = policy_.has_open_format(role, names)});
  } else {
    matrix.tiles = tiles_.place(rows, matrix, *stack_);
  }

  Linear result(matrix, std::move(after), isa_, policy_.input_for(role, calibrated(stem, kInputScaleSuffix)));
  report(tensor.name, source_format(checkpoint_, tensor), result);
  return result;
}

std::byte* Loader::place_coarse_head(const Format& format) {
  const PackedMatrix& head = stack_->head.exact.weights();
  PackedMatrix copy{&format, layout_for(isa_, *format.encoding), head.outputs, head.inputs};
  check_coarser(copy, head);
  std::byte* tiles = stack_->memory.allocate(copy.bytes()).data();
  copy.tiles = tiles;
  copy.rotation = head.rotation;
  report("head_screen", std::string(head.format->name),
         stack_->head.coarse.emplace(copy, stack_->head.exact.epilogue(), isa_, Activations::grouped));
  return tiles;
}

void Loader::report(const std::string& name, std::string source, const Linear& linear) {
  const PackedMatrix& matrix = linear.weights();
  const auto kernel_name = [&](size_t tokens) {
    const std::string own = fmt::format("{} {}", isa_.name, linear.kernel_for(tokens).name);
    const MatmulKernel* shared = linear.matrix_kernel_for(tokens);
    return shared == nullptr ? own : fmt::format("{} + {} (matrix unit)", own, shared->name);
  };
  reports_.push_back(
      {.name = name,
       .shape = {matrix.outputs, matrix.inputs},
       .source_format = std::move(source),
       .format = std::string(matrix.format->name),
       .layout = to_string(matrix.layout),
       .activations = to_string(linear.input()) + (matrix.rotation || linear.input().rotates ? ", rotated" : ""),
       .decode_kernel = kernel_name(1),
       .prefill_kernel = kernel_name(std::numeric_limits<size_t>::max()),
       .bytes = matrix.bytes()});
}

}  // namespace lowbit
