#include "ops/autotuner.h"

#include <algorithm>
#include <bit>
#include <random>
#include <utility>

#include <fmt/format.h>

namespace lowbit {
namespace {

constexpr size_t kLargestBoundedClass = 64;

}  // namespace

Race& Autotuner::race(const std::string& name, std::vector<Race::Candidate> candidates, int warm_up_laps) {
  if (!options_.measures) candidates.resize(1);
  const auto [entry, is_new] = races_.try_emplace(name, std::move(candidates), warm_up_laps);
  if (is_new && earlier_.contains(name)) entry->second.resume(earlier_.at(name), std::random_device()());
  return entry->second;
}

Autotuner::Choices Autotuner::take_new_choices() {
  Choices choices;
  for (const auto& [name, race] : races_) {
    if (race.has_proven_leader() && earlier_[name] != race.leader_name()) {
      choices[name] = earlier_[name] = race.leader_name();
    }
  }
  return choices;
}

BatchSizeBucket::BatchSizeBucket(size_t tokens)
    : least(std::min(std::bit_ceil(tokens) / 2, kLargestBoundedClass) + 1),
      most(tokens > kLargestBoundedClass ? SIZE_MAX : std::bit_ceil(tokens)) {}

std::string BatchSizeBucket::name() const {
  if (most == SIZE_MAX) return fmt::format("{} or more tokens", least);
  return least == most ? fmt::format("{} token{}", most, most > 1 ? "s" : "")
                       : fmt::format("{} to {} tokens", least, most);
}

}  // namespace lowbit
