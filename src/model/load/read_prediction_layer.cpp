// The part of the Loader that finds a prediction layer. Checkpoints name it in three ways:
//
//   a folder    mtp.fc, mtp.norm and two more norms, and a layer's usual names under mtp.layers.0
//   llama.cpp   a layer after the last, blk.N, with those four tensors under blk.N.nextn
//   Ollama      as llama.cpp, or in older files as a folder, but with GGUF's names for most of the layer's tensors

#include <string>
#include <vector>

#include <fmt/format.h>

#include "base/error.h"
#include "base/option_names.h"
#include "model/binder.h"
#include "model/load/loader.h"
#include "model/prediction_layer.h"

namespace lowbit {
namespace {

constexpr TensorName kProjection{"fc", "nextn.eh_proj"};
constexpr TensorName kEmbeddingNorm{"pre_fc_norm_embedding", "nextn.enorm"};
constexpr TensorName kHiddenNorm{"pre_fc_norm_hidden", "nextn.hnorm"};
constexpr TensorName kPredictionNorm{"norm", "nextn.shared_head_norm"};
/// Some files repeat the model's embeddings and head for the layer.
constexpr TensorName kRepeatedTables[] = {{"embed_tokens", "nextn.embed_tokens"},
                                          {"shared_head.head", "nextn.shared_head_head"}};

constexpr std::string_view kFolderPrefix = "model.mtp.";
constexpr std::string_view kOllamaPrefix = "mtp.";

/// Gives the tensors of Ollama's older files the names that llama.cpp has under `block`.
void rename_ollama_tensors(TensorSource& source, const std::string& block) {
  source.rename_all(fmt::format("{}layers.0.", kOllamaPrefix), block);
  for (const auto& [folder, gguf] : {kProjection, kEmbeddingNorm, kHiddenNorm, kPredictionNorm})
    source.rename_all(fmt::format("{}{}.", kOllamaPrefix, folder), fmt::format("{}{}.", block, gguf));
}

}  // namespace

void Loader::read_prediction_layer() {
  const size_t index = spec_.layers.size();
  const std::string block = fmt::format("blk.{}.", index);
  const bool has_own_block = nextn_layers(config_) > 0 && source_.has_any(block);
  const std::string_view prefix = gguf_ ? kOllamaPrefix : kFolderPrefix;
  // Fine-tuning drops the layer's tensors and keeps its settings, so only tensors count.
  if (family_.may_have_prediction_layer && !omits_prediction_layer_ && (has_own_block || source_.has_any(prefix))) {
    const bool has_ollama_names = gguf_ && !has_own_block;
    if (has_ollama_names) rename_ollama_tensors(source_, block);
    try {
      bind_prediction_layer(block, has_ollama_names);
    } catch (const Error& error) {
      fail("the prediction layer is unusable ({} leaves it out): {}", option_name("no_mtp"), error.what());
    }
  }
  // Of several such layers, only the first is used.
  source_.pass_over(prefix);
  for (size_t layer = 0; layer < nextn_layers(config_); ++layer)
    source_.pass_over(fmt::format("blk.{}.", index + layer));
  if (stack_->prediction_layer == nullptr) rotations_.pass_over(has_own_block ? block : without_wrappers(prefix));
}

void Loader::bind_prediction_layer(const std::string& block, bool has_ollama_names) {
  ModelSpec spec = spec_;
  spec.layers.push_back(
      {.has_experts = spec.experts.count != 0, .shape = {spec.ffn_width, spec.kv_heads, spec.head_size}});
  const auto layer = std::make_shared<PredictionLayer>();
  Binder binder(*this, spec, layer->stack);
  binder.start_layer(spec_.layers.size());
  layer_role_ = FormatPolicy::Role::prediction;

  const Stem blocks_prefix{fmt::format("{}layers.0.", kFolderPrefix), block};
  prefix_ = blocks_prefix;
  has_unstacked_experts_ = gguf_ && source_.has_any(block + "mlp.experts.");
  family_.add_blocks(binder);
  has_unstacked_experts_ = false;

  prefix_ = {std::string(kFolderPrefix), block};
  const auto read_outer_norm = [&](const TensorName& name, Norm& norm) {
    read_norm(name, spec.width, norm);
    // Ollama's converter added the 1 only to names that end in "_norm.weight", as those within the blocks do.
    for (float& weight : norm.weights) weight += has_ollama_names ? 1 : 0;
    return &norm;
  };
  layer->embedding_norm = read_outer_norm(kEmbeddingNorm, layer->stack.table.norms.emplace_back());
  layer->hidden_norm = read_outer_norm(kHiddenNorm, layer->stack.table.norms.emplace_back());
  layer->projection =
      &binder.projections("prediction", {.width = 2 * spec.width, .can_rescale = false}, {{kProjection, spec.width}});
  // llama.cpp lets a file do without this norm, and takes the model's.
  layer->stack.final_norm = stack_->final_norm;
  if (!gguf_ || has(kPredictionNorm)) read_outer_norm(kPredictionNorm, layer->stack.final_norm);

  for (const TensorName& name : kRepeatedTables) pass_over(name);
  source_.refuse_leftovers(gguf_ ? blocks_prefix.gguf : blocks_prefix.hugging_face);
  layer_role_ = FormatPolicy::Role::layer;
  stack_->prediction_layer = layer;
}

}  // namespace lowbit
