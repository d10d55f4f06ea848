#include "engine/shared_length.h"

#include <vector>

#include <gtest/gtest.h>

namespace lowbit {
namespace {

/// Two tokens, the rows of a picture, and two more tokens.
std::vector<Token> text_around(const Digest& hash, size_t rows) {
  std::vector<Token> text = {1, 2};
  for (size_t row = 0; row < rows; ++row) text.push_back(picture_row_id(hash, row, 2));
  text.insert(text.end(), {3, 4});
  return text;
}

TEST(SharedLength, CountsAPictureOnlyByItsWholeHash) {
  const Digest hash = {1, 2, 3, 4, 5, 6, 7, 8};
  const Digest nearly = {1, 2, 3, 4, 5, 6, 7, 9};
  const std::vector<Token> text = text_around(hash, 12);
  EXPECT_EQ(shared_length(text, text), text.size());
  EXPECT_EQ(shared_length(text, text_around(nearly, 12)), 2U);
  EXPECT_EQ(shared_length(std::span(text).first(5), text_around(nearly, 12)), 2U);
  EXPECT_EQ(shared_length(text_around(hash, 4), text_around(nearly, 4)), 2U);
}

}  // namespace
}  // namespace lowbit
