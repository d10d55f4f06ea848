#include "engine/batching/picture_rows.h"

#include <algorithm>
#include <map>

#include "base/float_mode.h"
#include "model/context.h"
#include "model/pictures/picture_tokens.h"

namespace lowbit {

PictureRows::PictureRows(const Job::Feed& feed) {
  if (feed.pictures.empty()) return;
  std::map<std::vector<Token>, std::pair<const Picture*, size_t>> tiles;
  for (const SharedPicture& picture : feed.pictures) {
    for (size_t tile = 0; tile < picture->layout().tiles.size(); ++tile)
      tiles.try_emplace(picture->row_ids(tile), picture.get(), tile);
  }
  const auto ids = feed.tokens;
  for (auto first = std::ranges::find_if(ids, is_picture_row); first != ids.end();) {
    const auto end = std::find_if_not(first, ids.end(), is_picture_row);
    const auto found = tiles.find({first, end});
    if (found == tiles.end()) fail("the prompt has the rows of a picture that did not come with it");
    runs_.push_back({static_cast<size_t>(first - ids.begin()), static_cast<size_t>(end - ids.begin()),
                     found->second.first, found->second.second});
    first = std::find_if(end, ids.end(), is_picture_row);
  }
}

size_t PictureRows::end_of_step(const ModelSpec& spec, size_t first, size_t end) const {
  for (const Run& run : runs_) {
    if (spec.pictures.rows_see_each_other && first < end && run.first < end && end < run.end) return run.end;
  }
  return end;
}

bool PictureRows::encode(Context& context, const Job::Scope& scope, size_t first, size_t end) {
  const StandardFloatMode mode;
  bool has_run_tower = false;
  for (Run& run : runs_) {
    if (run.end <= first) run.vectors = nullptr;
    if (run.end <= first || run.first >= end || run.vectors) continue;
    PictureEncoder& encoder = context.picture_encoder();
    const Digest& hash = run.picture->hash(run.tile);
    if (scope) run.vectors = encoder.recall(*scope, hash);
    if (run.vectors) continue;
    if (std::exchange(has_run_tower, true)) return false;

    if (decoded_picture_ != run.picture) decoded_ = run.picture->decode(context.pool());
    decoded_picture_ = run.picture;
    const std::vector<PictureTile>& tiles = run.picture->layout().tiles;
    run.vectors = encoder.encode(decoded_, tiles[run.tile]);
    if (scope) encoder.remember(*scope, hash, run.vectors);
    if (run.tile + 1 < tiles.size()) continue;
    decoded_ = {};
    decoded_picture_ = nullptr;
  }
  return true;
}

void PictureRows::fill(const ModelSpec& spec, std::span<Row> rows) const {
  for (Row& row : rows) {
    if (!is_picture_row(row.token) || runs_.empty()) continue;
    const Run& run = *std::ranges::upper_bound(runs_, row.position, {}, &Run::end);
    row.vector = &(*run.vectors)[(row.position - run.first) * spec.width];
    row.token = spec.pictures.stand_in;
    if (spec.pictures.rows_see_each_other) row.visible_end = run.end;
  }
}

}  // namespace lowbit
