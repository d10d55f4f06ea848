#include "model/load/tile_probe.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include <fmt/format.h>

#include "base/float_mode.h"
#include "formats/catalog.h"
#include "io/checkpoint.h"
#include "io/packed/packed_file.h"
#include "io/printable.h"
#include "io/tuning_file.h"
#include "model/persistent_autotuner.h"
#include "ops/multiplier.h"

namespace lowbit {
namespace {

/// Another layout invalidates saved states and cached packed files, so it has to be clearly faster.
constexpr double kOtherTilesHandicap = 1.1;
constexpr double kLongestProbeSeconds = 0.4;

struct Tiling {
  std::string_view name;
  const Isa* isa;
  const Format* format;
  const Encoding* encoding;
};

/// One timed run, which imitates a request with four prefill tokens for each decoded token.
class ProbeLap {
 public:
  explicit ProbeLap(ThreadPool& pool) : pool_(pool) {
    // These bytes are ordinary finite numbers both as quantized values and as scales.
    std::memset(weights_.data(), 0x22, weights_.size());
    for (size_t token = 0; token < x_.rows; ++token) std::fill_n(x_[token], kSide, 1.0F);
  }

  double seconds_with(const Tiling& tiling) {
    const Layout layout = layout_for(*tiling.isa, *tiling.encoding);
    Multiplier multiplier(*tiling.isa, pool_);
    const auto multiply = [&](size_t tokens) {
      // Each matmul uses different weights, so that they are not in the L2 cache.
      next_ += kSide * kSide;
      if (next_ + kSide * kSide > weights_.size()) next_ = 0;
      const Linear linear({tiling.format, layout, kSide, kSide, weights_.data() + next_}, {}, *tiling.isa,
                          Activations::grouped);
      multiplier.multiply({{&linear, 1}, x_.first_rows(tokens), y_.first_rows(tokens)});
    };
    multiply(1);
    const Stopwatch stopwatch;
    multiply(kPromptTokens);
    for (size_t token = 0; token < kPromptTokens / 4; ++token) multiply(1);
    return stopwatch.seconds();
  }

 private:
  static constexpr size_t kSide = 1536;
  static constexpr size_t kPromptTokens = 48;

  ThreadPool& pool_;
  Buffer weights_{size_t{32} << 20};
  size_t next_ = 0;
  Buffer x_memory_, y_memory_;
  Matrix x_ = matrix_in(x_memory_, kPromptTokens, kSide);
  Matrix y_ = matrix_in(y_memory_, kPromptTokens, kSide);
};

size_t tensor_bytes(const Checkpoint& checkpoint) {
  size_t bytes = 0;
  for (const Tensor& tensor : checkpoint.tensors()) bytes += tensor.bytes.size();
  return bytes;
}

/// The first tiling is the default. The first probe on a machine compares every tiling; later ones compare only two.
Tiling quickest_of(const std::string& race_name, std::span<const Tiling> tilings, bool rechecks_default,
                   const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool) {
  const size_t bytes = tensor_bytes(checkpoint);
  const TuningOptions tuning{.measures = TuningOptions::named(options.tuning).measures};
  if (bytes < PersistentAutotuner::kLeastWeightBytes || !tuning.measures || tilings.size() == 1) return tilings.front();
  std::vector<Race::Candidate> candidates;
  for (const Tiling& tiling : tilings) {
    candidates.push_back({std::string(tiling.name), candidates.empty() ? 1 : kOtherTilesHandicap});
  }
  PersistentAutotuner autotuner(tuning, bytes);
  Race& race = autotuner.race(race_name, candidates);
  if (race.is_settled() && race.leader() == 0 && !rechecks_default) return tilings.front();

  const StandardFloatMode mode;
  ProbeLap lap(pool);
  const Stopwatch stopwatch;
  while (stopwatch.seconds() < kLongestProbeSeconds && !race.is_resting()) {
    race.record(0, lap.seconds_with(tilings[race.runner(0)]));
  }
  // Mark the race as settled even if time ran out, so that the next start makes only one comparison.
  race.resume(race.leader_name());
  return tilings[race.leader()];
}

size_t tile_rows_of(const Isa& isa) {
  return layout_for(isa, encodings::kInt4).tile_rows;
}

/// The best instruction set that this CPU has for each tile height, best first. `portable` is so slow that it is listed
/// only if there is no other.
std::vector<Tiling> tilings_by_isa() {
  std::vector<const Isa*> isas = available_isas();
  if (isas.size() > 1) isas.erase(isas.begin());
  std::vector<Tiling> tilings;
  for (; !isas.empty(); isas.pop_back()) {
    if (!tilings.empty() && tile_rows_of(*tilings.back().isa) == tile_rows_of(*isas.back())) continue;
    tilings.push_back({isas.back()->name, isas.back(), &formats::kQ4_0, &encodings::kInt4});
  }
  return tilings;
}

bool reads_in_place(const Isa& isa, const PackedFile& file) {
  return std::ranges::all_of(file.manifest().tensors, [&](const StoredTensor& tensor) {
    return std::ranges::all_of(tensor.matrices, [&](const StoredMatrix& matrix) {
      return matrix.layout == layout_for(isa, *matrix.layout.encoding);
    });
  });
}

std::string isa_race_name() {
  return fmt::format("instruction set, at most {}", isa_named("").name);
}

/// The best instruction set that reads a packed file's tiles in place, or else the best of all, which repacks them.
const Isa& isa_for_packed(const Checkpoint& checkpoint, Reporter& reporter) {
  const std::vector<Tiling> tilings = tilings_by_isa();
  const auto reader = std::ranges::find_if(
      tilings, [&](const Tiling& tiling) { return reads_in_place(*tiling.isa, *checkpoint.packed()); });
  if (reader == tilings.begin() || reader == tilings.end()) return *tilings.front().isa;
  if (read_tuning_file()[isa_race_name()] != reader->name) {
    reporter.notice(fmt::format(
        "{0} was packed for {1}, so it runs on {2}; for the quicker {3}, run: lowbit pack '{0}' -o '{0}' --target {3}",
        checkpoint.path().string(), printable(checkpoint.packed()->manifest().target), reader->name,
        tilings.front().name));
  }
  return *reader->isa;
}

}  // namespace

const Isa& choose_isa(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter) {
  if (names_an_isa(options.isa)) return isa_named(options.isa);
  if (checkpoint.packed() != nullptr) return isa_for_packed(checkpoint, reporter);
  return *quickest_of(isa_race_name(), tilings_by_isa(), true, checkpoint, options, pool).isa;
}

const Isa& remembered_isa(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool) {
  if (names_an_isa(options.isa)) return isa_named(options.isa);
  return *quickest_of(isa_race_name(), tilings_by_isa(), false, checkpoint, options, pool).isa;
}

const Encoding& quickest_ternary_encoding(const Checkpoint& checkpoint, const LoadOptions& options, const Isa& isa,
                                          ThreadPool& pool) {
  if (checkpoint.packed() != nullptr) return encodings::kTritCodes;
  std::vector<Tiling> tilings;
  for (const Encoding* encoding : encodings::kAll) {
    if (encoding->element == Element::trit) tilings.push_back({encoding->name, &isa, &formats::kTernary, encoding});
  }
  return *quickest_of(fmt::format("ternary kernel on {}", isa.name), tilings, true, checkpoint, options, pool).encoding;
}

}  // namespace lowbit
