#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "engine/batching/job.h"
#include "model/pictures/picture_encoder.h"
#include "model/row.h"

namespace lowbit {

class Context;

/// The runs of picture rows in a job's prefill, and the vectors of those that are being computed.
class PictureRows {
 public:
  PictureRows() = default;
  /// Finds each run's tile among the feed's pictures. A run without one is an Error.
  explicit PictureRows(const Job::Feed& feed);

  /// Where the rows of a step should end, so that they cut no picture whose rows see each other.
  size_t end_of_step(const ModelSpec& spec, size_t first, size_t end) const;
  /// Works towards the vectors of the rows [first, end), and returns whether all are there. It takes one turn of the
  /// tower at most, so that other jobs and a cancellation do not wait for a whole picture. Without a scope, it neither
  /// recalls nor remembers a tile.
  bool encode(Context& context, const Job::Scope& scope, size_t first, size_t end);
  /// Gives those of these consecutive rows that are a picture's their vectors.
  void fill(const ModelSpec& spec, std::span<Row> rows) const;

 private:
  struct Run {
    size_t first;
    size_t end;
    const Picture* picture;
    size_t tile;
    size_t number;                                 ///< Of the picture in the prompt, from 1.
    std::shared_ptr<PictureEncoder::Pass> pass{};  ///< Set while the tile is in the tower.
    TileVectors vectors{};
  };

  std::vector<Run> runs_;
  const Picture* decoded_picture_ = nullptr;
  Raster decoded_;
};

}  // namespace lowbit
