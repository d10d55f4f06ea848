#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "model/pictures/picture.h"

namespace lowbit {

/// The vectors that stand for a tile in the language model: [rows, its width].
using TileVectors = std::shared_ptr<const std::vector<float>>;

/// The vision tower's latest results. A tile is found only in the scope that it was remembered in, or the time taken
/// would tell one client what another has sent.
class TileCache {
 public:
  /// Null if it is not there.
  TileVectors recall(const std::string& scope, const Digest& hash);
  /// The newest is kept whatever its size, since the largest tiles take the longest to compute again.
  void remember(const std::string& scope, const Digest& hash, TileVectors vectors);

 private:
  struct Remembered {
    std::string scope;
    Digest hash;
    TileVectors vectors;
  };

  std::list<Remembered> remembered_;  ///< The least recently used first.
  size_t remembered_bytes_ = 0;
};

}  // namespace lowbit
