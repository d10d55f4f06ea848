#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/pictures/picture.h"

namespace lowbit {

class Autotuner;
class Model;
struct Tower;

/// The vectors that stand for a tile in the language model: [rows, its width].
using TileVectors = std::shared_ptr<const std::vector<float>>;

/// Runs a model's vision tower, and remembers its latest results. The arguments must outlive it.
class PictureEncoder {
 public:
  /// Loads the tower, unless another context has. `kv_format` is that of the language model's cache.
  PictureEncoder(const Model& model, ThreadPool& pool, Autotuner& autotuner, std::string_view kv_format);
  ~PictureEncoder();

  /// `decoded` is what Picture::decode gave.
  TileVectors encode(const Raster& decoded, const PictureTile& tile);

  /// A tile is found only in the scope that it was remembered in, or the time taken would tell one client what another
  /// has sent. Null if it is not there.
  TileVectors recall(const std::string& scope, const Digest& hash);
  void remember(const std::string& scope, const Digest& hash, TileVectors vectors);

 private:
  struct Workspace;
  struct Remembered {
    std::string scope;
    Digest hash;
    TileVectors vectors;
  };

  /// The tile's top left pixel is at (left, top) in the picture.
  std::vector<float> run_tower(const Raster& picture, size_t left, size_t top, GridSize size);

  const Model& model_;
  const Tower& tower_;
  ThreadPool& pool_;
  Autotuner& autotuner_;
  bool keeps_f32_;
  std::unique_ptr<Workspace> workspace_;
  std::list<Remembered> remembered_;  ///< The least recently used first.
  size_t remembered_bytes_ = 0;
};

}  // namespace lowbit
