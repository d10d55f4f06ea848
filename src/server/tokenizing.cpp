#include "server/tokenizing.h"

#include <nlohmann/json.hpp>

#include "engine/prompt.h"
#include "server/chat_prompt.h"
#include "server/token_spelling.h"

namespace lowbit {
namespace {

/// Each takes about 500 bytes until the response is sent.
constexpr size_t kMostPieces = 250'000;

std::vector<Token> read_tokens_of_text(const Field& body, const ServedModel& model) {
  if (body["messages"]) return read_chat_prompt(body, model).ids;
  const std::string text = *body["prompt"].or_else(body["text"]).or_else(body["content"]).required().text();
  const Field adds_special = body["add_special_tokens"].or_else(body["add_special"]);
  return encode_text(model.tokenizer, text,
                     {.are_parsed = body["parse_special"].boolean().value_or(true),
                      .are_added = adds_special.boolean().value_or(!body["content"])});
}

}  // namespace

Json answer_tokenize(const Field& body, const ServedModel& model) {
  const bool shows_pieces = body["with_pieces"].boolean().value_or(false);
  const std::vector<Token> ids = read_tokens_of_text(body, model);
  if (shows_pieces && ids.size() > kMostPieces)
    body["with_pieces"].refuse(fmt::format("is for {} tokens at most", kMostPieces));
  Json tokens = Json::array();
  for (const Token token : ids) {
    tokens.push_back(shows_pieces ? Json{{"id", token}, {"piece", token_spelling(model.tokenizer.piece(token))}}
                                  : Json(token));
  }
  return {{"tokens", std::move(tokens)}, {"count", ids.size()}, {"max_model_len", model.max_length}};
}

Json answer_detokenize(const Field& body, const ServedModel& model) {
  const std::string text = model.tokenizer.decode(body["tokens"].required().tokens(model.tokenizer.size()));
  return {{"content", text}, {"prompt", text}};
}

}  // namespace lowbit
