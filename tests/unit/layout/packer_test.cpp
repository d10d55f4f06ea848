#include <gtest/gtest.h>

#include "lab/selftest/random_weights.h"

namespace lowbit {
namespace {

TEST(Packer, UnpacksWhatItPackedAtAnyTileHeight) {
  std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  std::vector<const Encoding*> every(std::begin(encodings::kAll), std::end(encodings::kAll));
  every.insert(every.end(), std::begin(encodings::kWithCodebooks), std::end(encodings::kWithCodebooks));
  every.insert(every.end(), std::begin(encodings::kWithTrellises), std::end(encodings::kWithTrellises));
  for (const Encoding* encoding : every) {
    for (const size_t tile_rows : {1, 8, 32}) {
      const Layout layout{encoding, tile_rows};
      const RandomWeights weights(*encoding, tile_rows, 256, random);
      const Buffer tiles = weights.pack(layout);
      std::vector<std::byte> elements(weights.elements.size());
      for (size_t row = 0; row < tile_rows && !elements.empty(); ++row) {
        const auto unpack_row = encoding->element == Element::trit ? unpack_trits : unpack_floats;
        unpack_row(layout, tiles.data(), 256, row, &elements[row * elements.size() / tile_rows]);
      }
      EXPECT_EQ(elements, weights.elements) << to_string(layout);
      const size_t per_row = 256 / encoding->group;
      for (size_t index = 0; index < weights.groups.size(); ++index) {
        Group group{};
        unpack_group(layout, tiles.data() + index % per_row * layout.tile_bytes(), index / per_row, group);
        ASSERT_EQ(std::memcmp(&group, &weights.groups[index], sizeof group), 0) << to_string(layout);
      }
    }
  }
}

TEST(Packer, PutsEachBitWhereTheLayoutSays) {
  const Layout layout{&encodings::kInt5, 2};
  Group group{};
  group.scale = 0xABCD;
  group.codes[13] = 0x19;  // Quad 3, byte 1.
  std::vector<std::byte> tile(layout.tile_bytes());
  pack_group(layout, group, 1, tile.data());

  std::vector<std::byte> expected(2 * 22);
  expected[2] = std::byte{0xCD};
  expected[3] = std::byte{0xAB};
  expected[4 + 1 * 8 + 4 + 1] = std::byte{0x90};    // The upper nibble of the second word.
  expected[4 + 4 * 8 + 4 + 1] = std::byte{1 << 3};  // The high plane follows four words.
  EXPECT_EQ(tile, expected);
}

}  // namespace
}  // namespace lowbit
