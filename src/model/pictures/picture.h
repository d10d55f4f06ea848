#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/sha256.h"
#include "base/token.h"
#include "model/towers/tower_design.h"

namespace lowbit {

/// A PNG or JPEG file on its way into a prompt. It is decoded only if its rows have to be computed. Immutable.
class Picture {
 public:
  /// Reads the file's header. A fault in that, or a size past the limits, is a BadPicture.
  Picture(std::string file, const TowerDesign& design);

  const PictureLayout& layout() const { return layout_; }
  /// The hash of the file, of its layout and of the tile's number.
  const Digest& hash(size_t tile) const { return hashes_[tile]; }
  /// The ids of a tile's rows, as picture_tokens.h describes them.
  std::vector<Token> row_ids(size_t tile) const;

  /// The picture after all the resizes of its layout.
  Raster decode(ThreadPool& pool) const;
  size_t file_bytes() const { return file_.size(); }
  /// About the most that `decode` takes at once.
  size_t decoding_bytes() const;

  /// Whether this design would resize and cut it in the same way as the one that it was made with.
  bool is_laid_out_for(const TowerDesign& design) const;

 private:
  std::string file_;
  GridSize size_;
  PictureLayout layout_;
  ResizeFilter filter_;
  size_t pixels_per_row_side_;  ///< The side of the square that becomes one row.
  std::vector<Digest> hashes_;  ///< By tile.
};

using SharedPicture = std::shared_ptr<const Picture>;

}  // namespace lowbit
