#include "server/protocols/choices.h"

#include <ctime>

#include <fmt/format.h>

namespace lowbit {
namespace {

void write_choice(size_t job, Choice choice, JsonStream& out) {
  Json fields = {{"index", job}};
  fields.update(choice.fields);
  out.push(unclosed(fields) + R"(,"logprobs":)");
  const char* separator = "{";
  for (auto& [name, array] : choice.logprobs) {
    out.push(fmt::format(R"({}"{}":)", std::exchange(separator, ","), name));
    out.push(std::move(array));
  }
  out.push(choice.logprobs.empty() ? "null}" : "}}");
}

Json openai_usage(const Usage& usage) {
  return {{"prompt_tokens", usage.prompt_tokens},
          {"completion_tokens", usage.reply_tokens},
          {"total_tokens", usage.prompt_tokens + usage.reply_tokens},
          {"prompt_tokens_details", {{"cached_tokens", usage.cached_tokens}}}};
}

}  // namespace

ChoicesWriter& ChoicesWriter::attach(GenerationRequest& request, const ModelCall& call, const Names& names) {
  const Field& body = call.body;
  request.choices_per_prompt = body["n"].or_else(body["n_cmpl"]).integer(1, 128).value_or(1);
  request.streams = body["stream"].boolean().value_or(false);
  if (static_cast<size_t>(body["best_of"].integer(1, INT32_MAX).value_or(1)) > request.choices_per_prompt) {
    body["best_of"].refuse_unsupported("is not supported; ask for 'n' choices with their logprobs instead");
  }
  auto writer = std::make_unique<ChoicesWriter>();
  writer->streams_ = request.streams;
  writer->streams_usage_ = body["stream_options"]["include_usage"].boolean().value_or(false) && request.streams;
  writer->envelope_ = unclosed({{"id", fresh_id(names.id_prefix)},
                                {"object", request.streams ? names.chunk : names.whole},
                                {"created", std::time(nullptr)},
                                {"model", call.model_name()}});
  ChoicesWriter& attached = *writer;
  request.writer = std::move(writer);
  return attached;
}

void ChoicesWriter::write(size_t job, const ReplyEvent& event, JsonStream& out) {
  if (!streams_) {
    job == 0 ? open_message(out) : out.push(",");
    return write_choice(job, choices[job]->whole(event), out);
  }
  std::vector<Choice> chunks = choices[job]->chunks(event);
  for (size_t index = 0; index < chunks.size(); ++index) {
    open_message(out);
    write_choice(job, std::move(chunks[index]), out);
    // As in llama-server, the last chunk has the timings, so it is left for `write_end` to close.
    const bool is_last = event.end && index + 1 == chunks.size() && ++finished_jobs_ == choices.size();
    if (!is_last || streams_usage_) close_message(out);
  }
}

void ChoicesWriter::write_end(const Usage& usage, JsonStream& out) {
  if (streams_usage_) open_message(out);
  close_message(out, &usage);
  if (streams_) out.push("data: [DONE]\n\n");
}

std::string ChoicesWriter::error_event(const ApiError& error) {
  return fmt::format("data: {}\n\n", serialized(error.json()));
}

void ChoicesWriter::open_message(JsonStream& out) const {
  out.push(fmt::format(R"({}{},"choices":[)", streams_ ? "data: " : "", envelope_));
}

/// The first message carries the warnings.
void ChoicesWriter::close_message(JsonStream& out, const Usage* usage) {
  std::string text = "]";
  if (!streams_ || streams_usage_)
    text += R"(,"usage":)" + serialized(usage != nullptr ? openai_usage(*usage) : Json());
  if (usage != nullptr) text += R"(,"timings":)" + serialized(usage->timings());
  if (!warnings.empty()) text += R"(,"warnings":)" + serialized(std::exchange(warnings, {}));
  out.push(text + (streams_ ? "}\n\n" : "}"));
}

}  // namespace lowbit
