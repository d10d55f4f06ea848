#include "model/load/embedder_files.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"
#include "io/folder_files.h"
#include "io/printable.h"
#include "model/load/embedder_file_names.h"

namespace lowbit {
namespace {

/// The prompt that Qwen3-Reranker was trained on, from its model card.
constexpr const char* kQwenRerankTemplate =
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the Instruct "
    "provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n<|im_start|>user\n<Instruct>: Given a "
    "web "
    "search query, retrieve relevant passages that answer the query\n<Query>: {query}\n<Document>: "
    "{document}<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n\n";

/// "Tanh" for "torch.nn.modules.activation.Tanh".
std::string class_name(const std::string& path) {
  return path.substr(path.rfind('.') + 1);
}

/// "Qwen3-Reranker" in any case, with a hyphen, an underscore, a space or nothing between the words.
bool has_reranker_name(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
  return letters.find("qwen3reranker") != std::string::npos;
}

class EmbedderReader {
 public:
  EmbedderReader(const Checkpoint& checkpoint, const Config& config, const Family& family)
      : checkpoint_(checkpoint), config_(config), family_(family), is_encoder_(family.bind_encoder_inputs != nullptr) {}

  std::optional<EmbedderSpec> read() && {
    const Json modules = file(kModulesFile);
    if (!modules.is_null()) read_modules(modules);
    if (is_encoder_ && has_classifier()) {
      read_classifier();
    } else if (!has_output_ && config_.from_gguf()) {
      read_gguf_pooling();
    }
    if (!has_output_ && is_named_a_reranker()) {
      spec_.reranks = spec_.asks_yes_or_no = has_output_ = true;
      spec_.rerank_template = kQwenRerankTemplate;
    }
    // As in sentence-transformers, a bare encoder gives the mean of its hidden states.
    if (!has_output_ && !is_encoder_) return std::nullopt;
    read_text_settings();
    return std::move(spec_);
  }

 private:
  std::string origin(std::string_view name) const { return (checkpoint_.path() / name).string(); }

  /// JSON null if it is absent.
  Json file(const std::string& name) const {
    const auto stored = checkpoint_.metadata().string(std::string(kFileKeyPrefix) + name);
    return stored ? parse_json(*stored, origin(name)) : checkpoint_.read_json(name);
  }

  Config settings_in(const std::string& name) const {
    const Json json = file(name);
    if (json.is_null()) fail("{} is missing, and {} names it; download the model again", origin(name), kModulesFile);
    return {json, origin(name)};
  }

  void read_modules(const Json& modules) {
    if (!modules.is_array()) fail("{} does not hold a list; download the model again", origin(kModulesFile));
    for (const Json& entry : modules) {
      const Config module(entry, origin(kModulesFile));
      const std::string kind = class_name(module.text("type").value_or(""));
      const std::string folder = module.text("path").value_or("");
      if (kind == "Transformer" && folder.empty()) continue;
      if (kind == "Normalize" && has_output_) {
        spec_.normalizes = true;
        continue;
      }
      if (!is_module_folder(folder, kind))
        module.reject("type", "a Transformer, and then Pooling, Dense, Normalize or LogitScore in its usual folder");
      if (spec_.normalizes || has_output_ != (kind == "Dense"))
        module.reject("type", "Pooling, then any Dense, and then any Normalize");
      const Config settings = settings_in(folder + "/config.json");
      if (kind == "Pooling") read_pooling(settings);
      if (kind == "Dense") read_dense(folder, settings);
      if (kind == "LogitScore") read_logit_score(settings);
      has_output_ = true;
    }
  }

  void read_pooling(const Config& settings) {
    // Each has its name in `pooling_mode`, and the flag of older files.
    struct Mode {
      std::string_view name;
      const char* flag;
      std::optional<Pooling> pooling;
    };
    static constexpr Mode kModes[] = {{"mean", "pooling_mode_mean_tokens", Pooling::mean},
                                      {"cls", "pooling_mode_cls_token", Pooling::first},
                                      {"lasttoken", "pooling_mode_lasttoken", Pooling::last},
                                      {"max", "pooling_mode_max_tokens", Pooling::max},
                                      {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", std::nullopt},
                                      {"weightedmean", "pooling_mode_weightedmean_tokens", std::nullopt}};
    constexpr const char* kExpected = "just one of mean, cls, lasttoken and max pooling";
    const std::optional<std::string> named = settings.text("pooling_mode");
    size_t chosen = 0;
    for (const auto& [name, flag, pooling] : kModes) {
      if (named ? *named != name : !settings.flag(flag).value_or(false)) continue;
      if (!pooling || ++chosen > 1) settings.reject(named ? "pooling_mode" : flag, kExpected);
      spec_.pooling = *pooling;
    }
    if (named && chosen == 0) settings.reject("pooling_mode", kExpected);
    spec_.pools_prompt = settings.flag("include_prompt").value_or(true);
  }

  void read_dense(const std::string& folder, const Config& settings) {
    const std::string activation = class_name(settings.text("activation_function").value_or("Tanh"));
    if (activation != "Tanh" && activation != "Identity") settings.reject("activation_function", "Tanh or Identity");
    if (settings.flag("use_residual").value_or(false)) settings.reject("use_residual", "a plain dense layer");
    if (settings.text("module_input_name").value_or("sentence_embedding") != "sentence_embedding")
      settings.reject("module_input_name", "a layer on the pooled vector");
    spec_.dense.push_back(
        {fmt::format("model.{}.linear", folder), fmt::format("dense_{}", folder.front()), activation == "Tanh"});
  }

  void read_logit_score(const Config& settings) {
    if (is_encoder_) settings.reject("true_token_id", "a language model");
    const auto id = [&](const char* key) -> std::optional<Token> {
      if (settings.count(key) > size_t{INT32_MAX}) settings.reject(key, "a token's id");
      return settings.has(key) ? std::optional(static_cast<Token>(*settings.count(key))) : std::nullopt;
    };
    spec_.reranks = spec_.asks_yes_or_no = true;
    spec_.yes = id("true_token_id");
    spec_.no = id("false_token_id");
    if (!spec_.yes) settings.reject("true_token_id", "a token's id");
  }

  bool has_tensor(std::string_view name) const { return checkpoint_.find_tensor(name) != nullptr; }

  bool has_classifier() const {
    if (config_.from_gguf()) return has_tensor("cls.weight") || has_tensor("cls.output.weight");
    const auto classes = config_.texts("architectures").value_or(std::vector<std::string>{});
    return !classes.empty() && classes[0].ends_with("ForSequenceClassification");
  }

  /// An encoder's classifier has a dense layer with tanh on the first token, and then one for the score.
  void read_classifier() {
    if (config_.from_gguf() && !has_tensor("cls.weight")) {
      fail(
          "{} lacks the layer before its classifier, which llama.cpp's converter drops from BERT, so its scores would "
          "be wrong; use the model's folder, or convert that with lowbit quantize",
          checkpoint_.path().string());
    }
    const bool has_own_pooler = family_.name == "xlm-roberta";
    spec_.reranks = has_output_ = true;
    spec_.pooling = Pooling::first;
    spec_.dense = {{has_own_pooler ? "model.classifier.dense" : "model.pooler.dense", "cls", true},
                   {has_own_pooler ? "model.classifier.out_proj" : "model.classifier", "cls.output"}};
  }

  void read_gguf_pooling() {
    const std::string key = *config_.text("gguf_architecture") + ".pooling_type";
    const int64_t type = checkpoint_.metadata().integer(key).value_or(0);
    if (type <= 0 && !is_encoder_ && family_.claims == nullptr) return;
    if (type > kGgufRanks || (type == kGgufRanks && is_encoder_))
      fail("{} sets {} to {}, which does not fit its tensors; convert the model again", checkpoint_.path().string(),
           key, type);
    has_output_ = true;
    if (type == kGgufRanks) {
      spec_.reranks = true;
      spec_.pooling = Pooling::last;
      spec_.dense = {{"", "cls.output"}};
      spec_.rerank_template =
          checkpoint_.metadata().string("tokenizer.chat_template.rerank").value_or(kQwenRerankTemplate);
      return;
    }
    // GGUF does not record this, and both llama-server and Ollama do it.
    spec_.normalizes = true;
    spec_.pooling = kGgufPoolings[std::max<int64_t>(type, 0)];
    for (const std::string name : {"dense_2", "dense_3"}) {
      if (has_tensor(name + ".weight")) spec_.dense.push_back({"", name});
    }
  }

  /// Nothing else tells the first files of Qwen3-Reranker from a chat model's.
  bool is_named_a_reranker() const {
    const std::string name = config_.from_gguf()
                                 ? std::string(checkpoint_.metadata().string("general.name").value_or(""))
                                 : checkpoint_.source_name();
    return family_.name == "qwen3" && has_reranker_name(name);
  }

  Config optional_settings(const std::string& name) const {
    const Json json = file(name);
    return {json.is_null() ? Json::object() : json, origin(name)};
  }

  void read_text_settings() {
    const Config lengths = optional_settings(kLengthFile);
    spec_.lowers_case = lengths.flag("do_lower_case").value_or(false);
    // With this entry, sentence-transformers puts each input through the chat template.
    const bool takes_messages = lengths.section("modality_config").has("message");
    if (spec_.yes && !takes_messages)
      fail("{} does not give this reranker's inputs to a chat template, and lowbit needs that; use another model",
           origin(kLengthFile));
    if (takes_messages && !spec_.asks_yes_or_no)
      lengths.reject("modality_config", "a model that takes plain text, without a chat template");
    // A tokenizer without a limit states 1e30.
    const Json tokenizer = checkpoint_.read_json("tokenizer_config.json");
    const Json& stated = member(tokenizer, "model_max_length");
    if (stated.is_number_unsigned() && stated != 0) spec_.max_tokens = stated.get<size_t>();
    if (lengths.has("max_seq_length")) spec_.max_tokens = lengths.size("max_seq_length");

    const Json json = file(kPromptsFile);
    const Config settings = optional_settings(kPromptsFile);
    const Config prompts = settings.section("prompts");
    for (const auto& item : member(json, "prompts").items())
      spec_.prompts[item.key()] = prompts.text(item.key()).value_or("");
    spec_.default_prompt = settings.text("default_prompt_name").value_or("");
    if (!spec_.default_prompt.empty() && !spec_.prompts.contains(spec_.default_prompt))
      settings.reject("default_prompt_name", "one of its prompts");
    if (spec_.reranks) spec_.scores_by_sigmoid = reads_sigmoid(settings);
  }

  /// sentence-transformers has kept this setting in three places.
  bool reads_sigmoid(const Config& settings) const {
    const std::pair<Config, const char*> places[] = {{settings, "activation_fn"},
                                                     {config_.section("sentence_transformers"), "activation_fn"},
                                                     {config_, "sbert_ce_default_activation_function"}};
    for (const auto& [place, key] : places) {
      if (!place.has(key)) continue;
      const std::string name = class_name(*place.text(key));
      if (name != "Sigmoid" && name != "Identity") place.reject(key, "Sigmoid or Identity");
      return name == "Sigmoid";
    }
    return true;
  }

  const Checkpoint& checkpoint_;
  const Config& config_;
  const Family& family_;
  const bool is_encoder_;
  EmbedderSpec spec_;
  bool has_output_ = false;  ///< Whether a pooling or a score has been read.
};

}  // namespace

std::optional<EmbedderSpec> read_embedder(const Checkpoint& checkpoint, const Config& config, const Family& family) {
  return EmbedderReader(checkpoint, config, family).read();
}

}  // namespace lowbit
