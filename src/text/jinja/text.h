#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "text/jinja/budget.h"

namespace lowbit::jinja {

/// Where a byte came from, which decides whether it may be part of a marker token. Every string operation preserves it.
enum class Author : char {
  model,  ///< Its template.
  app,    ///< A system prompt or an earlier reply. It may spell markers such as <think>, but no special token.
  user,   ///< A user, a tool or a tool's description. It spells neither.
};

class Text;

/// UTF-8 under construction, with the author of each byte.
class TextBuilder {
 public:
  void append(std::string_view bytes, Author author = Author::model);
  void append(const Text& text);
  void append(const Text& text, size_t begin, size_t end);

 private:
  friend class Text;
  using Bytes = std::basic_string<char, std::char_traits<char>, Metered<char>>;

  Bytes bytes_;
  Bytes authors_;
  bool extensible_ = false;  ///< Made by a concatenation, and so private to one rendering.
};

/// An immutable string: a window on a shared buffer. Offsets count bytes.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Author author = Author::model);
  explicit Text(TextBuilder built);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  /// Valid until the next concatenation.
  std::string_view view() const;
  /// Like `view`, but charges the Budget for one pass over the text.
  std::string_view read() const;
  Author author(size_t offset) const { return static_cast<Author>(buffer_->authors_[begin_ + offset]); }

  Text slice(size_t begin, size_t end) const;

  /// Jinja's Markup, which the `safe` filter makes: `+` escapes HTML in whatever is joined to it.
  bool is_markup() const { return markup_; }
  Text as_markup(bool markup = true) const;

  /// Extends the left buffer in place where it can, so that `out = out + piece` in a loop takes linear time.
  Text operator+(const Text& right) const;

 private:
  friend class TextBuilder;

  std::shared_ptr<TextBuilder> buffer_;
  size_t begin_ = 0;
  size_t size_ = 0;
  bool markup_ = false;
};

}  // namespace lowbit::jinja
