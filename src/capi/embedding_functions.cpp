#include <algorithm>
#include <optional>
#include <vector>

#include "capi/boundary.h"
#include "capi/session.h"
#include "engine/embedding/embedding_job.h"

namespace lowbit::capi {
namespace {

/// Embeds the texts, or with a query, scores them.
void fill_results(Session& session, const char* query, std::span<const char* const> texts,
                  const lowbit_embed_options& given, float* results) {
  // So many are tokenized at a time, which bounds the memory.
  constexpr size_t kTextsAtOnce = 1024;
  const EmbeddingInputs inputs(
      *session.loaded(), query != nullptr ? EmbeddingInputs::Task::rerank : EmbeddingInputs::Task::embed,
      session.context().max_length(), {text_or_empty(given.prompt_name), given.dimensions, given.truncate != 0});
  auto next = array_of(results, texts.size(), inputs.dimensions(), query != nullptr ? "scores" : "vectors").begin();
  const auto asked = query != nullptr ? std::optional(inputs.read_query(query)) : std::nullopt;
  for (size_t index = 0; index < texts.size();) {
    std::vector<EmbeddingInput> some;
    for (; index < texts.size() && some.size() < kTextsAtOnce; ++index) {
      const std::string name = fmt::format("{}[{}]", query != nullptr ? "documents" : "texts", index);
      const char* text = required(texts[index], name);
      some.push_back(asked ? inputs.of_pair(*asked, text, name) : inputs.of_text(text, name));
    }
    const auto computed = embed_all(session.context(), std::move(some), [&] { return is_cancelled(given.cancel); });
    stop_if_cancelled(given.cancel);
    next = std::ranges::copy(*computed, next).out;
  }
}

}  // namespace
}  // namespace lowbit::capi

using namespace lowbit::capi;

lowbit_status lowbit_embed(lowbit_session* session, const char* const* texts, size_t count,
                           const lowbit_embed_options* options, float* vectors) {
  return with_session(session, [&](Session& own) {
    fill_results(own, nullptr, array_of(texts, count, "texts"), read_struct(options, "options"), vectors);
  });
}

lowbit_status lowbit_rerank(lowbit_session* session, const char* query, const char* const* documents, size_t count,
                            const lowbit_embed_options* options, float* scores) {
  return with_session(session, [&](Session& own) {
    fill_results(own, required(query, "query"), array_of(documents, count, "documents"),
                 read_struct(options, "options"), scores);
  });
}
