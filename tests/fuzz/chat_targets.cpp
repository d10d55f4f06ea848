#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "chat/chat_model.h"
#include "fuzz/harness.h"
#include "fuzz/targets.h"
#include "io/checkpoint.h"

namespace lowbit::fuzz {
namespace {

ChatReply parse_in_pieces(std::string_view text, size_t piece_bytes, const std::shared_ptr<const ReplyLayout>& layout) {
  ReplyParser parser(layout, 0);
  ChatReply parsed;
  for (size_t at = 0; at < text.size(); at += piece_bytes) {
    for (const ChatEvent& event : parser.push(text.substr(at, piece_bytes))) parsed.add(event);
  }
  for (const ChatEvent& event : parser.finish()) parsed.add(event);
  return parsed;
}

}  // namespace

void reply(std::string_view input) {
  static const auto layouts = [] {
    const PropertyTypes types(Json::parse(R"({"properties": {"s": {"type": "string"}, "n": {"type": "integer"}}})"));
    std::vector<std::shared_ptr<const ReplyLayout>> all;
    for (const Dialect& dialect : all_dialects()) {
      ReplyLayout layout{.frame = dialect.frame, .forms = dialect.forms, .tools = {"f", "g"}, .types = {types, types}};
      std::ranges::copy(untagged_forms(dialect), std::back_inserter(layout.forms));
      all.push_back(std::make_shared<const ReplyLayout>(std::move(layout)));
    }
    return all;
  }();
  for (const auto& layout : layouts) {
    const Json whole = parse_in_pieces(input, input.size(), layout).message();
    require(whole == parse_in_pieces(input, 1 + input.size() % 7, layout).message(), "pieces change nothing");
  }
}

void history(std::string_view input) {
  const auto sections = sections_of(input, 3);
  const std::string_view names[] = {"tokenizer.json"};
  const std::string_view files[] = {R"({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []},
                                       "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}})"};
  const ModelText text(Checkpoint(write_folder(names, files), Parts::text_only), std::string(sections[0]));
  ChatRequest request{.messages = parse_json(sections[1], "the messages"), .end = PromptEnd::last_message};
  if (!sections[2].empty()) request.tools = parse_json(sections[2], "the tools");
  refusable([&] { ChatModel(text).prepare(request, {}); });
  request.end = PromptEnd::new_turn;
  ChatModel(text).prepare(request, {});
}

}  // namespace lowbit::fuzz
