#include "lab/eval/ceilings.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

#include "base/stopwatch.h"
#include "lab/eval/statistics.h"
#include "model/model.h"
#include "model/stack.h"

namespace lowbit {
namespace {

using Stretch = std::span<const std::byte>;

/// Long enough for prefetchers to get going, and short enough for threads to finish together.
constexpr size_t kStretchBytes = size_t{2} << 20;

std::vector<Stretch> stretches_of(const Stack& stack) {
  std::vector<Stretch> stretches;
  const auto add = [&](const Linear& linear) {
    const Stretch all(linear.weights().tiles, linear.weights().bytes());
    for (size_t at = 0; at < all.size(); at += kStretchBytes) {
      stretches.push_back(all.subspan(at, std::min(kStretchBytes, all.size() - at)));
    }
  };
  for (const Linear* linear : stack.table.linears()) add(*linear);
  add(stack.head.exact);
  return stretches;
}

/// `work(item)` returns how much it did. The result is the median amount per second.
template <class Work>
double median_rate(ThreadPool& pool, size_t items, const Work& work) {
  std::vector<double> rates(3);
  for (double& rate : rates) {
    std::atomic<size_t> done = 0;
    const Stopwatch stopwatch;
    pool.for_each(items, [&](size_t item, int /*worker*/) { done += work(item); });
    rate = static_cast<double>(done) / stopwatch.seconds();
  }
  return median(rates);
}

double best_read_rate(const Model& model, ThreadPool& pool) {
  const std::vector<Stretch> stretches = stretches_of(model.stack());
  double best = 0;
  constexpr MemoryAccess kWaysToRead[] = {{1, 2048}, {1, 4096}, {2, 0}, {4, 0}, {4, 2048}, {8, 0}};
  for (const MemoryAccess& access : kWaysToRead) {
    best = std::max(best, median_rate(pool, stretches.size(), [&](size_t item) {
                      model.isa().probes().read(stretches[item].data(), stretches[item].size(), access);
                      return stretches[item].size();
                    }));
  }
  return best;
}

double product_rate(MultiplyProbe probe, ThreadPool& pool) {
  constexpr size_t kRounds = 4096;
  constexpr double kSeconds = 0.1;
  const Stopwatch stopwatch;
  probe(kRounds);
  const auto calls = static_cast<size_t>(kSeconds / stopwatch.seconds()) + 1;
  return median_rate(pool, calls * static_cast<size_t>(pool.active()), [&](size_t /*item*/) { return probe(kRounds); });
}

}  // namespace

double Ceilings::bandwidth_share(const Cost& cost) const {
  return cost.demand.bytes / bytes / cost.seconds;
}

double Ceilings::arithmetic_share(const Cost& cost) const {
  return (cost.demand.integer_products / integer_products + cost.demand.float_products / float_products) / cost.seconds;
}

Ceilings measure_ceilings(const Model& model, ThreadPool& pool) {
  const Probes& probes = model.isa().probes();
  return {.bytes = best_read_rate(model, pool),
          .integer_products = product_rate(probes.integers, pool),
          .float_products = product_rate(probes.floats, pool)};
}

}  // namespace lowbit
