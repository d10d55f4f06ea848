#include "lab/compare/measurement.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace lowbit {

double mean_sqnr_db(std::span<const std::vector<Noise>> layers) {
  double sum = 0;
  double count = 0;
  for (const std::vector<Noise>& layer : layers) {
    for (const Noise& noise : layer) {
      if (noise.error == 0) continue;
      sum += noise.sqnr_db();
      ++count;
    }
  }
  return count > 0 ? sum / count : std::numeric_limits<double>::infinity();
}

void Histogram::add(std::span<const float> row) {
  double energy = 0;
  for (const double value : row) energy += value * value;
  if (energy == 0 || !std::isfinite(energy)) return;
  const double scale = std::sqrt(static_cast<double>(row.size()) / energy);
  for (const double value : row) {
    const double bin = (value * scale + kRange) * (kBins / (2 * kRange));
    ++counts[static_cast<size_t>(std::clamp<double>(bin, 0, kBins - 1))];
    peak = std::max(peak, std::abs(value * scale));
  }
}

size_t count_blocks(size_t tokens) {
  constexpr size_t kShortestBlock = 63;
  constexpr size_t kMostBlocks = 64;
  return std::clamp<size_t>(tokens / kShortestBlock, 1, kMostBlocks);
}

std::vector<double> block_values(std::span<const double> per_token) {
  const size_t tokens = per_token.size();
  const size_t blocks = count_blocks(tokens);
  const double mean = std::accumulate(per_token.begin(), per_token.end(), 0.0) / static_cast<double>(tokens);
  std::vector<double> values(blocks);
  for (size_t block = 0; block < blocks; ++block) {
    double excess = 0;
    for (size_t i = block * tokens / blocks; i < (block + 1) * tokens / blocks; ++i) excess += per_token[i] - mean;
    values[block] = mean + excess * static_cast<double>(blocks) / static_cast<double>(tokens);
  }
  return values;
}

}  // namespace lowbit
