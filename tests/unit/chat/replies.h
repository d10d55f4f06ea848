#pragma once

#include <algorithm>
#include <memory>
#include <string_view>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "chat/reply_parser.h"

namespace lowbit {

inline const Dialect& dialect_named(std::string_view name) {
  return *std::ranges::find(all_dialects(), name, &Dialect::name);
}

/// Parses a reply in pieces of every size, which must all give the same.
inline ChatReply parse_in_any_pieces(std::string_view text, const ReplyLayout& layout) {
  const auto shared = std::make_shared<const ReplyLayout>(layout);
  ChatReply whole;
  for (const ChatEvent& event : ReplyParser(shared, 1).finish(text)) whole.add(event);
  for (const size_t size : {1, 2, 3, 5, 8, 13, 50}) {
    ReplyParser parser(shared, 1);
    ChatReply reply;
    for (size_t at = 0; at < text.size() + size; at += size) {
      for (const ChatEvent& event : at < text.size() ? parser.push(text.substr(at, size)) : parser.finish())
        reply.add(event);
    }
    EXPECT_EQ(reply.message(), whole.message()) << "in pieces of " << size << ": " << text;
  }
  return whole;
}

}  // namespace lowbit
