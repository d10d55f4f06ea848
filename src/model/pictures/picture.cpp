#include "model/pictures/picture.h"

#include <algorithm>
#include <utility>

#include "base/float_mode.h"
#include "base/memory_budget.h"
#include "io/pictures/decode.h"
#include "model/pictures/picture_tokens.h"

namespace lowbit {

Picture::Picture(std::string file, const TowerDesign& design)
    : file_(std::move(file)),
      size_(picture_size(file_)),
      filter_(design.filter),
      pixels_per_row_side_(design.patch * design.merge) {
  const StandardFloatMode mode;
  layout_ = design.family->lay_out(design, size_);
  const Digest of_file = sha256(std::as_bytes(std::span(file_)));
  std::vector<uint32_t> words(of_file.begin(), of_file.end());
  for (const GridSize size : layout_.resizes) {
    check_picture_size(size);
    words.insert(words.end(), {static_cast<uint32_t>(size.width), static_cast<uint32_t>(size.height)});
  }
  words.emplace_back();
  for (uint32_t tile = 0; tile < layout_.tiles.size(); ++tile) {
    words.back() = tile;
    hashes_.push_back(sha256(std::as_bytes(std::span(words))));
  }
}

bool Picture::is_laid_out_for(const TowerDesign& design) const {
  return filter_ == design.filter && pixels_per_row_side_ == design.patch * design.merge &&
         layout_ == design.family->lay_out(design, size_);
}

std::vector<Token> Picture::row_ids(size_t tile) const {
  const GridSize grid = layout_.tiles[tile].size.divided_by(pixels_per_row_side_);
  std::vector<Token> ids(grid.area());
  for (size_t index = 0; index < ids.size(); ++index) ids[index] = picture_row_id(hashes_[tile], index, grid.width);
  return ids;
}

Raster Picture::decode(ThreadPool& pool) const {
  require_memory(static_cast<double>(decoding_bytes()),
                 fmt::format("a picture of {} by {} pixels", size_.width, size_.height), "shrink it");
  Raster picture = decode_picture(file_);
  for (const GridSize size : layout_.resizes) picture = resized(picture, size, filter_, pool);
  return picture;
}

size_t Picture::decoding_bytes() const {
  size_t most = size_.area() * kDecodingBytesPerPixel;
  GridSize before = size_;
  for (const GridSize after : layout_.resizes) {
    most = std::max(most, (before.area() + after.width * before.height + after.area()) * kColorChannels);
    before = after;
  }
  return most;
}

}  // namespace lowbit
