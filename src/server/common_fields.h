#pragma once

#include <cstdint>

#include "server/request.h"

// What requests for chat and for completions have in common.
namespace lowbit {

inline constexpr int64_t kMaxTopLogprobs = 20;
inline constexpr size_t kMostChoices = 256;

/// Refuses unsupported fields that would change the output, and reads "n" and the streaming options.
GenerationRequest begin_request(const GenerationRequest::Names& names, const Field& body, const SharedAccount& account);

/// The request's part of ReplySpec::cache_scope. The route adds the API key's.
std::optional<std::string> read_cache_scope(const Field& body);

/// ReplySpec::alternatives, from "top_logprobs" and a "logprobs" that is true or false.
std::optional<size_t> read_top_logprobs(const Field& body);

/// Reads the sampling and stop options over `defaults`. A "max_tokens" below `least_tokens` is refused.
GenerationOptions read_generation(const Field& body, GenerationOptions defaults, size_t vocabulary,
                                  int64_t least_tokens);

/// Adds a job for each choice, with consecutive seeds. `prompt` is the field that errors name if the job does not fit.
/// `writer_bytes` is the memory that the caller will add for each choice.
void add_jobs(GenerationRequest& request, ReplySpec job, size_t writer_bytes, const Field& prompt,
              const ServedModel& model);

}  // namespace lowbit
