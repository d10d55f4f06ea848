#include "engine/batching/picture_rows.h"

#include <algorithm>
#include <map>

#include "base/float_mode.h"
#include "io/pictures/decode.h"
#include "model/context.h"
#include "model/pictures/picture_tokens.h"

namespace lowbit {

PictureRows::PictureRows(const Job::Feed& feed) {
  if (feed.pictures.empty()) return;
  std::map<std::vector<Token>, Run> tiles;
  for (const SharedPicture& picture : feed.pictures) {
    const auto number = static_cast<size_t>(&picture - feed.pictures.data()) + 1;
    for (size_t tile = 0; tile < picture->layout().tiles.size(); ++tile)
      tiles.try_emplace(picture->row_ids(tile), Run{0, 0, picture.get(), tile, number});
  }
  const auto ids = feed.tokens;
  for (auto first = std::ranges::find_if(ids, is_picture_row); first != ids.end();) {
    const auto end = std::find_if_not(first, ids.end(), is_picture_row);
    const auto found = tiles.find({first, end});
    if (found == tiles.end()) fail("the prompt has the rows of a picture that did not come with it");
    Run& run = runs_.emplace_back(found->second);
    run.first = static_cast<size_t>(first - ids.begin());
    run.end = static_cast<size_t>(end - ids.begin());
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
    if (run.end <= first) {
      run.vectors = nullptr;
      run.pass = nullptr;
    }
    if (run.end <= first || run.first >= end || run.vectors) continue;
    PictureEncoder& encoder = context.picture_encoder();
    const Digest& hash = run.picture->hash(run.tile);
    if (scope && !run.pass) run.vectors = encoder.cache.recall(*scope, hash);
    if (run.vectors) continue;
    if (std::exchange(has_run_tower, true)) return false;

    if (decoded_picture_ != run.picture)
      decoded_ = naming_picture(run.number, [&] { return run.picture->decode(context.pool()); });
    decoded_picture_ = run.picture;
    if (!run.pass) run.pass = encoder.start(*run.picture, decoded_, run.tile);
    run.vectors = encoder.advance(run.pass);
    if (!run.vectors) return false;
    if (scope) encoder.cache.remember(*scope, hash, run.vectors);
    if (run.tile + 1 < run.picture->layout().tiles.size()) continue;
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
