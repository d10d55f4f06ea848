#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "model/pictures/tile_cache.h"

namespace lowbit {

class Autotuner;
class Model;
struct Tower;

/// Runs a model's vision tower. The arguments must outlive it.
class PictureEncoder {
 public:
  /// A tile on its way through the tower, with its activations.
  struct Pass;

  /// Loads the tower, unless another context has. `kv_format` is that of the language model's cache.
  PictureEncoder(const Model& model, ThreadPool& pool, Autotuner& autotuner, std::string_view kv_format);

  /// `decoded` is what Picture::decode gave.
  std::shared_ptr<Pass> start(const Picture& picture, const Raster& decoded, size_t tile);
  /// Takes the tile through some blocks: all of them if it is small. After the last, it returns the vectors and resets
  /// `pass`.
  TileVectors advance(std::shared_ptr<Pass>& pass);

  TileCache cache;

 private:
  void embed_patches(Pass& pass);
  std::vector<float> project(Pass& pass) const;

  const Model& model_;
  const Tower& tower_;
  ThreadPool& pool_;
  Autotuner& autotuner_;
  bool keeps_f32_;
  std::shared_ptr<Pass> spare_;
};

}  // namespace lowbit
