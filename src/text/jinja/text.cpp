#include "text/jinja/text.h"

#include <utility>

namespace lowbit::jinja {
namespace {

constexpr size_t kReadBytesPerStep = 8;

}  // namespace

void TextBuilder::append(std::string_view bytes, Author author) {
  Budget::spend();
  bytes_.append(bytes);
  authors_.append(bytes.size(), static_cast<char>(author));
}

void TextBuilder::append(const Text& text) {
  append(text, 0, text.size());
}

void TextBuilder::append(const Text& text, size_t begin, size_t end) {
  Budget::spend();
  if (begin == end) return;
  bytes_.append(text.buffer_->bytes_, text.begin_ + begin, end - begin);
  authors_.append(text.buffer_->authors_, text.begin_ + begin, end - begin);
}

Text::Text(std::string_view bytes, Author author) : buffer_(share(TextBuilder())), size_(bytes.size()) {
  buffer_->append(bytes, author);
}

Text::Text(TextBuilder built) : buffer_(share(std::move(built))), size_(buffer_->bytes_.size()) {}

std::string_view Text::view() const {
  return buffer_ ? std::string_view(buffer_->bytes_.data() + begin_, size_) : std::string_view("");
}

std::string_view Text::read() const {
  Budget::spend(size_ / kReadBytesPerStep);
  return view();
}

Text Text::slice(size_t begin, size_t end) const {
  Text part = *this;
  part.begin_ += begin;
  part.size_ = end - begin;
  return part;
}

Text Text::as_markup(bool markup) const {
  Text copy = *this;
  copy.markup_ = markup;
  return copy;
}

Text Text::operator+(const Text& right) const {
  Text joined = as_markup(false);
  if (!buffer_ || !buffer_->extensible_ || begin_ + size_ != buffer_->bytes_.size()) {
    TextBuilder copy;
    copy.append(*this);
    copy.extensible_ = true;
    joined = Text(std::move(copy));
  }
  joined.buffer_->append(right);
  joined.size_ += right.size_;
  return joined;
}

}  // namespace lowbit::jinja
