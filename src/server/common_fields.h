#pragma once

#include <cstdint>

#include "server/request.h"

// What requests for chat and for completions have in common.
namespace lowbit {

inline constexpr int64_t kMostAlternatives = 20;
inline constexpr size_t kMostChoices = 256;

/// Refuses the fields of other servers that would change the answer, and reads "n" and how to stream.
GenerationRequest begin_request(const GenerationRequest::Names& names, const Field& body, const SharedAccount& account);

/// The request's part of Job::cache_scope. The route adds the API key's.
std::optional<std::string> read_cache_scope(const Field& body);

/// Job::alternatives, from "top_logprobs" and a "logprobs" that is true or false.
std::optional<size_t> read_top_logprobs(const Field& body);

/// The limit on tokens is `least_tokens` or more, and stays that of `defaults` if there is none.
GenerationOptions read_generation(const Field& body, GenerationOptions defaults, size_t vocabulary,
                                  int64_t least_tokens);

/// Adds a job for each choice, with consecutive seeds. `prompt` is the field to blame if the job does not fit.
/// `writer_bytes` is what the caller will add for each choice.
void add_jobs(GenerationRequest& request, Job job, size_t writer_bytes, const Field& prompt, const ServedModel& model);

}  // namespace lowbit
