#include "fuzz/usage.h"

#include <algorithm>
#include <memory>

#include <nlohmann/json.hpp>

#include "base/checksum.h"
#include "convert/pack.h"
#include "convert/unpack.h"
#include "engine/embedding/embedding_job.h"
#include "fuzz/harness.h"
#include "model/context.h"
#include "model/model.h"
#include "text/chat_template.h"
#include "text/model_defaults.h"

namespace lowbit::fuzz {
namespace {

void compute(const Checkpoint& checkpoint, const LoadOptions& options) {
  Reporter silent;
  const Model model(checkpoint, options, one_thread(), silent);
  Context context(model, one_thread());
  const Row rows[] = {{0, 0, 0, false}, {0, 1, static_cast<Token>(model.spec().vocabulary - 1), true}};
  touch(std::as_bytes(context.step(rows)));
}

void pack_and_unpack(const Checkpoint& checkpoint) {
  Reporter silent;
  const std::filesystem::path copy = scratch().path() / "copy.lowbit";
  const ModelPlan plan = plan_model(checkpoint, {}, one_thread(), silent);
  pack_model(checkpoint, plan, target_named("avx2"), copy, one_thread(), silent);
  require(refusable([&] { const Checkpoint opened(copy); }), "what is packed opens");
  unpack_model(checkpoint.packed() != nullptr ? Checkpoint(checkpoint.path()) : Checkpoint(copy),
               scratch().path() / "copy.out", true, one_thread(), silent);
}

}  // namespace

void use_tokenizer(const Tokenizer& tokenizer, std::string_view text) {
  std::vector<Token> ids = tokenizer.encode(text);
  ids.insert(ids.end(), tokenizer.prefix().begin(), tokenizer.prefix().end());
  ids.insert(ids.end(), tokenizer.suffix().begin(), tokenizer.suffix().end());
  const auto is_known = [&](Token id) { return static_cast<size_t>(id) < tokenizer.size(); };
  require(std::ranges::all_of(ids, is_known), "ids are in the vocabulary");
  tokenizer.find(tokenizer.decode(ids));
  const TextRange second_half{text.size() / 2, text.size()};
  tokenizer.encode(text, {&second_half, 1});
}

void use_text(const Checkpoint& checkpoint) {
  static const Json messages = Json::parse(R"([{"role": "user", "content": "Hi"}])");
  const Tokenizer tokenizer(checkpoint);
  refusable([&] { use_tokenizer(tokenizer, "<s> the cafe\xCC\x81's 42\n\xF0\x9F\x99\x82 ab</s>"); });
  refusable([&] { model_defaults(checkpoint, tokenizer); });
  if (const auto chat = ChatTemplate::load(checkpoint, tokenizer)) chat->apply(messages);
}

void use_embedder(const Checkpoint& checkpoint) {
  Reporter silent;
  const LoadedModel loaded(checkpoint, std::make_shared<const ModelText>(checkpoint), {}, 1, silent);
  const bool reranks = loaded.model().spec().embedder && loaded.model().spec().embedder->reranks;
  Context context(loaded.model(), one_thread(), {.takes_embedders = true});
  const EmbeddingInputs inputs(loaded, reranks ? EmbeddingInputs::Task::rerank : EmbeddingInputs::Task::embed,
                               context.max_length(), {.truncates = true});
  const auto result = embed_all(context, {reranks ? inputs.of_pair(inputs.read_query("Who?"), "A cat.", "the pair")
                                                  : inputs.of_text("A cat.", "the text")});
  require(result && result->size() == inputs.dimensions(), "a result has the stated size");
}

void use_adapter(const std::filesystem::path& path) {
  static const Checkpoint base(LOWBIT_TEST_DATA "/packed/v1-folder.lowbit");
  compute(base, {.adapters = {{path.string()}}});
}

void use_weights(const Checkpoint& checkpoint, std::string_view input) {
  for (const Tensor& tensor : checkpoint.tensors()) touch(tensor.bytes);
  // The input decides, so that a fault repeats.
  const uint64_t lot = Checksum().add(std::as_bytes(std::span(input))).value() % 8;
  if (lot == 0) {
    pack_and_unpack(checkpoint);
  } else {
    compute(checkpoint, {.weights = lot == 1 ? "q4_0" : lot == 2 ? "" : "keep"});
  }
}

}  // namespace lowbit::fuzz
