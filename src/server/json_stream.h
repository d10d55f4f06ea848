#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <string>

#include "io/json.h"

namespace lowbit {

/// The text of an object that is not empty, without its closing brace, so that more members can follow.
std::string unclosed(const Json& object);

/// A server-sent event that is named after its "type".
std::string named_event(const Json& event);

/// A JSON array whose items are built on demand. As a tree, a logprob takes 30 times the memory of its TokenLogprob.
struct LazyArray {
  size_t size = 0;
  std::function<Json(size_t index)> item{};
};

/// A queue of text, in which arrays are serialized only as they are read.
class JsonStream {
 public:
  void push(std::string text);
  void push(LazyArray array);

  bool empty() const { return parts_.empty(); }
  /// Moves the next text, or the next item of an array, to the end of `output`.
  void pop_into(std::string& output);

 private:
  struct Part {
    std::string text{};  ///< Goes before the items.
    LazyArray array{};
    size_t items_read = 0;
  };

  std::deque<Part> parts_;
};

}  // namespace lowbit
