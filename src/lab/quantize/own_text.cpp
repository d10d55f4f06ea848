#include "lab/quantize/own_text.h"

#include <algorithm>
#include <memory>

#include <nlohmann/json.hpp>

#include "engine/batching/reply_job.h"
#include "engine/batching/run_jobs.h"
#include "engine/model_text.h"
#include "lab/quantize/packed_copy.h"

namespace lowbit {
namespace {

constexpr size_t kLongestReply = 400;
/// A model with more weights than this writes in 4 bits, so that it needs no more memory than the rest of the work.
constexpr size_t kMostWeightsIn8Bits = 5'000'000'000;

/// Prose, code, sums and several languages take turns, so that a short text has some of each.
constexpr const char* kRequests[] = {
    "Write an encyclopedia article about a river, a town or a mountain of your choice.",
    "Write a Python function that parses a log file and counts the errors by hour. Explain it.",
    "A train travels 340 km in 2 hours and 50 minutes. Work out its speed, step by step.",
    "Tell the life of a lesser-known scientist, with dates and places.",
    "Write the opening of a novel, with some dialogue.",
    "Explain how vaccines train the immune system.",
    "Show how to implement a hash table in C, with comments.",
    "Erkläre, warum es Jahreszeiten gibt.",
    "Write a news report on an election or a football match, with quotations.",
    "Give a recipe for a dinner for four, with quantities.",
    "Describe the causes and the course of a medieval war.",
    "Write an SQL schema for a library, and three queries on it.",
    "请介绍一下中国的传统节日。",
    "Prove that there are infinitely many primes, and then solve x^2 - 7x + 12 = 0.",
    "Write a polite email that asks a landlord to repair the heating.",
    "Review a film or an album as a critic would.",
    "Write a JavaScript component that fetches JSON and shows it in a table.",
    "Explica cómo funciona la inflación y cómo afecta a las familias.",
    "Compare three programming languages in a Markdown table.",
    "I feel stuck in my job. What should I think about before I quit?",
    "Summarize the main ideas of two philosophers who disagreed.",
    "Write a shell script that backs up a folder, and a YAML file that configures it.",
    "Décris un voyage de trois jours dans une ville que tu aimes.",
    "Write a clause of a contract on liability, and say what it means.",
    "Describe a species of bird: its taxonomy, range and behaviour.",
    "Give a JSON object that describes an order in a shop, and a schema for it.",
    "Расскажи, как устроена Солнечная система.",
    "Write a poem about the sea, and then discuss its images.",
    "Explain how a jet engine works, with typical figures.",
    "Find the bug in this loop, and fix it: for i in range(len(a)): del a[i]",
    "Write the abstract and the introduction of a paper on machine learning.",
    "日本の四季について説明してください。",
};

std::vector<Token> prompt_for(const ModelText& text, const char* request) try {
  if (const ChatTemplate* chat = text.chat_template())
    return chat->apply(Json::array({{{"role", "user"}, {"content", request}}})).ids;
  std::vector<Token> ids = text.tokenizer().encode(std::string(request) + "\n\n");
  ids.insert(ids.begin(), text.tokenizer().prefix().begin(), text.tokenizer().prefix().end());
  return ids;
} catch (const Error& error) {
  fail("the model cannot write its own calibration text, so name one with --calibration: {}", error.what());
}

std::string writing_format(const Checkpoint& checkpoint) {
  size_t weights = 0;
  for (const Tensor& tensor : checkpoint.tensors()) weights += tensor.values();
  return weights > kMostWeightsIn8Bits ? "q4_0" : "q8_0";
}

}  // namespace

std::vector<Token> write_own_text(const Checkpoint& checkpoint, size_t tokens, const std::filesystem::path& workplace,
                                  const ComputeContext& compute, Reporter& reporter) {
  const ModelText text(checkpoint);
  Reporter silent;
  const Checkpoint copy =
      packed_copy(checkpoint, {.weights = writing_format(checkpoint)}, workplace, compute, reporter);
  const Model model(copy, {.isa = std::string(compute.isa.name), .omits_prediction_layer = true}, compute.pool, silent);
  Context context(model, compute.pool, {.kv = "q8_0"});
  GenerationOptions options{.sampling = {.temperature = 1, .top_k = 200, .top_p = 0.98},
                            .stop_tokens = text.defaults().stop_tokens,
                            .max_tokens = kLongestReply};

  std::vector<Token> written;
  size_t so_far = 0;
  reporter.progress("writing", 0, tokens);
  for (size_t started = 0; written.size() < tokens;) {
    // Replies average about half of their limit.
    std::vector<std::vector<Token>> conversations(ceil_div(2 * (tokens - written.size()), kLongestReply + 100));
    run_jobs(context, conversations.size(), kLongestReply, [&](size_t index) {
      std::vector<Token>& conversation = conversations[index] =
          prompt_for(text, kRequests[started % std::size(kRequests)]);
      conversation.resize(std::min(conversation.size(), context.max_length() / 2));
      options.sampling.seed = started++;
      so_far += conversation.size();
      const auto on_event = [&conversation, stop = options.stop_tokens](const ReplyEvent& event) {
        if (event.end && event.end->finish == Finish::stop_token) conversation.push_back(stop.front());
      };
      const auto on_token = [&](Token token) {
        conversation.push_back(token);
        if (++so_far < tokens) reporter.progress("writing", so_far, tokens);
      };
      return std::make_unique<ReplyJob>(ReplySpec{conversation, options},
                                        ReplyHooks{.on_event = on_event, .on_token = on_token}, text.tokenizer(),
                                        context);
    });
    for (const std::vector<Token>& conversation : conversations)
      written.insert(written.end(), conversation.begin(), conversation.end());
  }
  reporter.progress("writing", tokens, tokens);
  return written;
}

}  // namespace lowbit
