#include <algorithm>
#include <utility>

#include "model/blocks/attention.h"
#include "model/blocks/ffn.h"
#include "model/family.h"

namespace lowbit::arch {
namespace {

constexpr TensorName kWordEmbeddings{"model.embeddings.word_embeddings", "token_embd"};

/// `positions` is null for a model with RoPE.
EncoderInputs bind_types_and_norm(Binder& binder, const Parameter* positions, const TensorName& norm) {
  constexpr TensorName kTypes{"model.embeddings.token_type_embeddings.weight", "token_types.weight"};
  const size_t width = binder.spec().width;
  const size_t types = std::max<size_t>(binder.parameter_size(kTypes) / width, 1);
  return {&binder.parameter({kTypes, {types, width}}), positions, &binder.norm(norm, width)};
}

/// RoBERTa counts positions from after the padding token's id, and GGUF drops the rows before that.
size_t unused_positions(const Config& config) {
  return config.flag("skips_padding_positions").value_or(false) ? config.count("pad_token_id").value_or(0) + 1 : 0;
}

void refine_bert(const Config& config, ModelSpec& spec) {
  if (!config.says("position_embedding_type", "absolute")) config.reject("position_embedding_type", "absolute");
  if (config.flag("is_decoder").value_or(false)) config.reject("is_decoder", "an encoder");
  if (unused_positions(config) >= spec.trained_context) config.reject("pad_token_id", "an id below the positions");
  spec.default_context = spec.trained_context -= unused_positions(config);
  for (LayerSpec& layer : spec.layers) layer.rope.reset();
}

EncoderInputs bind_bert_inputs(Binder& binder) {
  const Parameter& positions =
      binder.parameter({.name = {"model.embeddings.position_embeddings.weight", "position_embd.weight"},
                        .shape = {binder.spec().trained_context, binder.spec().width},
                        .unused_rows = unused_positions(binder.config())});
  return bind_types_and_norm(binder, &positions, {"model.embeddings.LayerNorm", "token_embd_norm"});
}

void add_bert_blocks(Binder& binder) {
  add_attention(binder, {.norm = {},
                         .query = {"attention.self.query", "attn_q"},
                         .key = {"attention.self.key", "attn_k"},
                         .value = {"attention.self.value", "attn_v"},
                         .output = {"attention.output.dense", "attn_output"},
                         .post_norm = {"attention.output.LayerNorm", "attn_output_norm"}});
  add_ffn(binder, {.norm = {},
                   .gate = {},
                   .up = {"intermediate.dense", "ffn_up"},
                   .down = {"output.dense", "ffn_down"},
                   .post_norm = {"output.LayerNorm", "layer_output_norm"}});
}

constexpr std::pair<const char*, const char*> kNomicKeys[] = {{"n_embd", "hidden_size"},
                                                              {"n_head", "num_attention_heads"},
                                                              {"n_layer", "num_hidden_layers"},
                                                              {"n_inner", "intermediate_size"},
                                                              {"layer_norm_epsilon", "layer_norm_eps"},
                                                              {"rotary_emb_base", "rope_theta"},
                                                              {"max_trained_positions", "max_position_embeddings"}};

/// The published folders are for code of their own, which has options that these models do not use.
void refine_nomic(const Config& config, ModelSpec& /*spec*/) {
  for (const char* key : {"prenorm", "causal", "parallel_block", "use_rms_norm", "rotary_emb_interleaved"}) {
    if (config.flag(key).value_or(false)) config.reject(key, "false");
  }
  if (config.number("rotary_emb_fraction").value_or(1) != 1) config.reject("rotary_emb_fraction", "1");
  if (config.text("activation_function").value_or("swiglu") != "swiglu") config.reject("activation_function", "swiglu");
  if (config.count("moe_every_n_layers").value_or(0) != 0)
    config.reject("moe_every_n_layers", "a model without experts");
}

EncoderInputs bind_nomic_inputs(Binder& binder) {
  return bind_types_and_norm(binder, nullptr, {"model.emb_ln", "token_embd_norm"});
}

void add_nomic_blocks(Binder& binder) {
  constexpr TensorName kStack{"attn.Wqkv", "attn_qkv"};
  add_attention(binder, {.norm = {},
                         .query = kStack,
                         .key = kStack,
                         .value = kStack,
                         .output = {"attn.out_proj", "attn_output"},
                         .post_norm = {"norm1", "attn_output_norm"}});
  add_ffn(binder, {.norm = {},
                   .gate = {"mlp.fc12", "ffn_gate"},
                   .up = {"mlp.fc11", "ffn_up"},
                   .down = {"mlp.fc2", "ffn_down"},
                   .post_norm = {"norm2", "layer_output_norm"}});
}

}  // namespace

extern constexpr Family kBert{
    .name = "bert",
    .model_types = {"bert"},
    .classes = {"BertModel"},
    .gguf_architectures = {"bert"},
    .defaults = R"({"hidden_act": "gelu", "layer_norm_eps": 1e-12, "max_position_embeddings": 512,
                    "position_embedding_type": "absolute"})",
    .add_blocks = add_bert_blocks,
    .embedding = kWordEmbeddings,
    .layer_prefix = "model.encoder.layer.",
    .bind_encoder_inputs = bind_bert_inputs,
    .refine = refine_bert,
};

extern constexpr Family kRoberta{
    .name = "xlm-roberta",
    .model_types = {"xlm-roberta", "roberta"},
    .classes = {"XLMRobertaModel", "RobertaModel"},
    .gguf_architectures = {"bert"},
    .defaults = R"({"hidden_act": "gelu", "layer_norm_eps": 1e-12, "max_position_embeddings": 512,
                    "position_embedding_type": "absolute", "pad_token_id": 1, "skips_padding_positions": true})",
    .add_blocks = add_bert_blocks,
    .embedding = kWordEmbeddings,
    .layer_prefix = "model.encoder.layer.",
    .bind_encoder_inputs = bind_bert_inputs,
    .refine = refine_bert,
};

/// BERT with RoPE and SwiGLU.
extern constexpr Family kNomicBert{
    .name = "nomic-bert",
    .model_types = {"nomic_bert"},
    .classes = {"NomicBertModel"},
    .gguf_architectures = {"nomic-bert"},
    .defaults = R"({"layer_norm_eps": 1e-12, "max_position_embeddings": 2048, "rope_theta": 1000})",
    .add_blocks = add_nomic_blocks,
    .embedding = kWordEmbeddings,
    .layer_prefix = "model.encoder.layers.",
    .bind_encoder_inputs = bind_nomic_inputs,
    .older_keys = kNomicKeys,
    .refine = refine_nomic,
};

}  // namespace lowbit::arch
