#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <fmt/format.h>

#include "base/base64.h"
#include "base/names.h"
#include "server/fields/common_fields.h"
#include "server/memory_estimates.h"
#include "server/protocols/protocols.h"

namespace lowbit {
namespace {

using EmbeddingTask = EmbeddingInputs::Task;

/// OpenAI's limit.
constexpr size_t kMostInputs = 2048;

/// A response that is never streamed.
class WholeResponseWriter : public ResponseWriter {
 public:
  std::string error_event(const ApiError& /*error*/) final { return {}; }
};

/// Each number has the fewest digits that give the same float.
std::string vector_text(std::span<const float> vector) {
  return fmt::format("[{}]", fmt::join(vector, ","));
}

Json token_usage(const Usage& usage) {
  return {{"prompt_tokens", usage.prompt_tokens}, {"total_tokens", usage.prompt_tokens}};
}

class OpenAiEmbeddingsWriter final : public WholeResponseWriter {
 public:
  OpenAiEmbeddingsWriter(std::string model, bool in_base64) : model_(std::move(model)), in_base64_(in_base64) {}

  void write(size_t job, const ReplyEvent& event, JsonStream& out) override {
    const std::string vector = in_base64_ ? '"' + encode_base64(std::as_bytes(std::span(event.embedding))) + '"'
                                          : vector_text(event.embedding);
    out.push(job == 0 ? unclosed({{"object", "list"}, {"model", model_}}) + R"(,"data":[)" : ",");
    out.push(fmt::format(R"({{"object":"embedding","index":{},"embedding":{}}})", job, vector));
  }
  void write_end(const Usage& usage, JsonStream& out) override {
    out.push(fmt::format(R"(],"usage":{}}})", serialized(token_usage(usage))));
  }

 private:
  const std::string model_;
  const bool in_base64_;
};

class OllamaEmbeddingsWriter final : public WholeResponseWriter {
 public:
  explicit OllamaEmbeddingsWriter(std::string model) : model_(std::move(model)) {}

  void write(size_t job, const ReplyEvent& event, JsonStream& out) override {
    out.push((job == 0 ? unclosed({{"model", model_}}) + R"(,"embeddings":[)" : ",") + vector_text(event.embedding));
  }
  void write_end(const Usage& usage, JsonStream& out) override {
    out.push(fmt::format(R"(],"total_duration":{},"load_duration":0,"prompt_eval_count":{}}})",
                         static_cast<int64_t>(stopwatch_.seconds() * 1e9), usage.prompt_tokens));
  }

 private:
  const std::string model_;
  const Stopwatch stopwatch_{};
};

/// llama-server answers in Jina's form, or to a request with "texts" in that of Text Embeddings Inference.
class RerankWriter final : public WholeResponseWriter {
 public:
  /// `texts` is empty unless the response repeats them.
  RerankWriter(std::string model, bool is_tei, size_t top, std::vector<std::string> texts)
      : model_(std::move(model)), is_tei_(is_tei), top_(top), texts_(std::move(texts)) {}

  void write(size_t /*job*/, const ReplyEvent& event, JsonStream& /*out*/) override {
    scores_.push_back(event.embedding.front());
  }

  void write_end(const Usage& usage, JsonStream& out) override {
    std::vector<size_t> order(scores_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t index) { return std::pair(-scores_[index], index); });
    const auto result = [this, order](size_t rank) {
      const size_t index = order[rank];
      Json item = {{"index", index}, {is_tei_ ? "score" : "relevance_score", scores_[index]}};
      if (!texts_.empty()) (is_tei_ ? item : item["document"])["text"] = texts_[index];
      return item;
    };
    if (!is_tei_)
      out.push(unclosed({{"model", model_}, {"object", "list"}, {"usage", token_usage(usage)}}) + R"(,"results":)");
    out.push(LazyArray{std::min(top_, order.size()), result});
    if (!is_tei_) out.push("}");
  }

 private:
  const std::string model_;
  const bool is_tei_;
  const size_t top_;
  const std::vector<std::string> texts_;
  std::vector<float> scores_;
};

EmbeddingInputs read_embedding_settings(const ModelCall& call, EmbeddingTask task, bool truncates_by_default) {
  const Field& body = call.body;
  if (lower_case(body["truncation_direction"].text().value_or("right")) != "right")
    body["truncation_direction"].refuse_unsupported("must be right: an input is cut at its end");
  if (task == EmbeddingTask::rerank && body["dimensions"]) body["dimensions"].refuse("is only for embeddings");
  return {call.model.loaded,
          task,
          call.model.max_length,
          {.prompt_name = body["prompt_name"].text().value_or(""),
           .dimensions = static_cast<size_t>(body["dimensions"].integer(1, INT32_MAX).value_or(0)),
           .truncates = body["truncate"].boolean().value_or(truncates_by_default)}};
}

std::vector<Field> read_list(const Field& list) {
  if (list.json().size() > kMostInputs) list.refuse(fmt::format("has more than {} items", kMostInputs));
  if (list.is_blank()) list.required().refuse("is empty");
  return list.items();
}

void add_embedding_job(const ModelCall& call, const EmbeddingInputs& inputs, EmbeddingInput input,
                       GenerationRequest& request) {
  ReplySpec job{.prompt = std::move(input.tokens),
                .options = {},
                .cache_scope = read_cache_scope(call.body),
                .pooling = input.pooling};
  request.memory.grow(job.footprint() + kBytesPerEvent + inputs.dimensions() * sizeof(float));
  request.jobs.push_back(std::move(job));
}

/// "input" is a text, a list of tokens, or a list of either.
GenerationRequest read_embedding_inputs(const ModelCall& call, bool truncates_by_default) {
  const EmbeddingInputs inputs = read_embedding_settings(call, EmbeddingTask::embed, truncates_by_default);
  const Field input = call.body["input"].required();
  const bool is_one = !input.json().is_array() || (!input.is_blank() && input.json().front().is_number());
  GenerationRequest request(call);
  for (const Field& item : is_one ? std::vector{input} : read_list(input)) {
    const std::string name = fmt::format("'{}'", item.name());
    const std::string text = item.json().is_array() ? "" : *item.required().text();
    const MemoryLease tokenizing(call.account, "tokenizing the input", bytes_to_tokenize(text.size()));
    add_embedding_job(call, inputs,
                      item.json().is_array() ? inputs.of_tokens(item.tokens(call.model.vocabulary), name)
                                             : inputs.of_text(text, name),
                      request);
  }
  return request;
}

GenerationRequest read_openai_embeddings(const ModelCall& call) {
  const Field format = call.body["encoding_format"];
  const bool in_base64 = format.text() == "base64";
  if (!in_base64 && format.text().value_or("float") != "float") format.refuse(R"(must be "float" or "base64")");
  GenerationRequest request = read_embedding_inputs(call, false);
  request.writer = std::make_unique<OpenAiEmbeddingsWriter>(call.model_name(), in_base64);
  return request;
}

/// A string, or an object with one as "text".
std::string read_rerank_text(const Field& field) {
  if (field.json().is_object() && field["image"]) field["image"].refuse_unsupported("needs a reranker of pictures");
  return *(field.json().is_object() ? field["text"] : field).required().text();
}

GenerationRequest read_rerank(const ModelCall& call) {
  const Field& body = call.body;
  const EmbeddingInputs inputs = read_embedding_settings(call, EmbeddingTask::rerank, false);
  if (body["raw_scores"].boolean().value_or(false))
    body["raw_scores"].refuse_unsupported("must be false: scores are as the model's files define them");
  const EmbeddingInputs::Query query = [&] {
    const std::string text = read_rerank_text(body["query"]);
    const MemoryLease tokenizing(call.account, "tokenizing the query", bytes_to_tokenize(text.size()));
    return inputs.read_query(text);
  }();
  const bool is_tei = static_cast<bool>(body["texts"]);
  const bool repeats_texts = body[is_tei ? "return_text" : "return_documents"].boolean().value_or(false);
  const auto top = static_cast<size_t>(body["top_n"].integer(0, INT32_MAX).value_or(kMostInputs));
  GenerationRequest request(call);
  std::vector<std::string> texts;
  for (const Field& item : read_list(body[is_tei ? "texts" : "documents"])) {
    std::string document = read_rerank_text(item);
    const MemoryLease tokenizing(call.account, "tokenizing a document",
                                 bytes_to_tokenize(query.text.size() + document.size()));
    add_embedding_job(call, inputs, inputs.of_pair(query, document, fmt::format("'{}'", item.name())), request);
    if (!repeats_texts) continue;
    request.memory.grow(document.size());
    texts.push_back(std::move(document));
  }
  request.writer = std::make_unique<RerankWriter>(call.model_name(), is_tei, top, std::move(texts));
  return request;
}

}  // namespace

/// Ollama truncates by default, always gives vectors of length 1, and only loads the model if there is no input.
std::variant<HttpResponse, GenerationRequest> read_ollama_embed(const ModelCall& call) {
  if (call.body["input"].is_blank())
    return json_response({{"model", call.model_name()}, {"embeddings", Json::array()}});
  GenerationRequest request = read_embedding_inputs(call, true);
  for (ReplySpec& job : request.jobs) job.pooling->normalizes = true;
  request.writer = std::make_unique<OllamaEmbeddingsWriter>(call.model_name());
  return request;
}

Protocol embeddings_protocol(Api& api) {
  return {{api.post("/v1/embeddings", read_openai_embeddings), api.post("/v1/rerank", read_rerank),
           api.post("/v1/reranking", read_rerank)}};
}

}  // namespace lowbit
