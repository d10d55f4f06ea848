#pragma once

#include <vector>

#include "server/api.h"

namespace lowbit {

// Each has a file of its own.
Protocol openai_chat_protocol(Api& api);
Protocol openai_completions_protocol(Api& api);
Protocol openai_responses_protocol(Api& api);
Protocol anthropic_protocol(Api& api);
Protocol ollama_protocol(Api& api);
Protocol embeddings_protocol(Api& api);
Protocol tokenizing_protocol(Api& api);
/// The list of models, health and metrics.
Protocol status_protocol(Api& api);
Protocol page_protocol();

/// The first one's form of error is the default.
inline std::vector<Protocol> all_protocols(Api& api) {
  return {openai_chat_protocol(api),
          openai_completions_protocol(api),
          openai_responses_protocol(api),
          anthropic_protocol(api),
          ollama_protocol(api),
          embeddings_protocol(api),
          tokenizing_protocol(api),
          status_protocol(api),
          page_protocol()};
}

/// The messages, tools and settings of a body for /v1/chat/completions.
ChatRequest read_openai_chat(const ModelCall& call);

/// A body for /api/embed.
std::variant<HttpResponse, GenerationRequest> read_ollama_embed(const ModelCall& call);

/// Ollama's routes that list, describe and download models.
std::vector<Route> ollama_model_routes(Api& api);

}  // namespace lowbit
