#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "engine/prompt.h"
#include "server/fields/foreign_fields.h"
#include "server/memory_estimates.h"
#include "server/protocols/protocols.h"
#include "server/token_spelling.h"

namespace lowbit {
namespace {

constexpr size_t kMostPieces = 250'000;
/// What a token takes in the response's tree and text, without and with its piece.
constexpr size_t kBytesPerId = 64;
constexpr size_t kBytesPerPiece = 500;
/// The text is held twice in the response's JSON tree, and twice, perhaps escaped, in a string that grows by doubling.
constexpr size_t kBytesPerDecodedByte = 16;

std::vector<Token> read_tokens_of_text(const ModelCall& call) {
  const auto& [body, model, account, key] = call;
  if (body["messages"]) {
    const MemoryLease copy(account, "the messages", bytes_to_copy(body.json()));
    return render_for(call, read_openai_chat(call), body["messages"]).ids;
  }
  const std::string text = *body["prompt"].or_else(body["text"]).or_else(body["content"]).required().text();
  const Field adds_special = body["add_special_tokens"].or_else(body["add_special"]);
  const MemoryLease tokenizing(account, "tokenizing the text", bytes_to_tokenize(text.size()));
  return encode_text(model.tokenizer, text,
                     {.are_parsed = body["parse_special"].boolean().value_or(true),
                      .are_added = adds_special.boolean().value_or(!body["content"])});
}

HttpResponse answer_tokenize(const ModelCall& call) {
  const auto& [body, model, account, key] = call;
  refuse_foreign_fields(body, {"continue_final_message"});
  const bool shows_pieces = body["with_pieces"].boolean().value_or(false);
  const std::vector<Token> ids = read_tokens_of_text(call);
  if (shows_pieces && ids.size() > kMostPieces)
    body["with_pieces"].refuse(fmt::format("is for {} tokens at most", kMostPieces));
  const MemoryLease response(account, "the response", ids.size() * (shows_pieces ? kBytesPerPiece : kBytesPerId));
  Json tokens = Json::array();
  for (const Token token : ids) {
    tokens.push_back(shows_pieces ? Json{{"id", token}, {"piece", token_spelling(model.tokenizer.piece(token))}}
                                  : Json(token));
  }
  return json_response({{"tokens", std::move(tokens)}, {"count", ids.size()}, {"max_model_len", model.max_length}});
}

HttpResponse answer_detokenize(const ModelCall& call) {
  const auto& [body, model, account, key] = call;
  const std::vector<Token> ids = body["tokens"].required().tokens(model.tokenizer.size());
  const MemoryLease response(account, "the response", bytes_of_pieces(ids, model.tokenizer) * kBytesPerDecodedByte);
  const std::string text = model.tokenizer.decode(ids);
  return json_response({{"content", text}, {"prompt", text}});
}

}  // namespace

/// These take the fields of both llama.cpp's routes and vLLM's.
Protocol tokenizing_protocol(Api& api) {
  return {{api.post("/tokenize", answer_tokenize), api.post("/detokenize", answer_detokenize)}};
}

}  // namespace lowbit
