#include "ops/kernel_choices.h"

#include <algorithm>
#include <span>
#include <utility>

#include <fmt/format.h>

namespace lowbit {
namespace {

/// The first is fastest on Sapphire Rapids, the second on Zen 3 and the third on Zen 5. The last is fastest on Zen 3
/// with several tokens.
constexpr MemoryAccess kStreamChoices[] = {{.streams = 4, .prefetch_bytes = 2048},
                                           {.streams = 4, .prefetch_bytes = 0},
                                           {.streams = 1, .prefetch_bytes = 4096},
                                           {.streams = 1, .prefetch_bytes = 2048}};
constexpr MemoryAccess kPrefetchChoices[] = {
    {.prefetch_bytes = 2048}, {.prefetch_bytes = 512}, {.prefetch_bytes = 4096}};
/// Two thirds and one third of a 32 KB L1 cache, and two thirds of a 64 KB one.
constexpr MemoryAccess kPanelChoices[] = {{.panel_bytes = 21504}, {.panel_bytes = 10752}, {.panel_bytes = 43008}};

/// A kernel is tried for token counts within this factor of its `min_tokens`.
constexpr size_t kCrossoverSlack = 2;

std::span<const MemoryAccess> access_choices(TunedParams tuned_params) {
  switch (tuned_params) {
    case TunedParams::streams:
      return kStreamChoices;
    case TunedParams::prefetch:
      return kPrefetchChoices;
    case TunedParams::panel:
      return kPanelChoices;
    case TunedParams::nothing:
      break;
  }
  return std::span(kPanelChoices).first(1);
}

std::vector<Race::Candidate> candidates_of(const std::vector<KernelChoice>& choices) {
  std::vector<Race::Candidate> candidates;
  candidates.reserve(choices.size());
  for (const KernelChoice& choice : choices) candidates.push_back({choice.name()});
  return candidates;
}

}  // namespace

std::string KernelChoice::name() const {
  if (kernel == nullptr) return fmt::format("streams={}", access.streams);
  std::string text = fmt::format("{} {}", kernel->isa, kernel->name);
  if (kernel->tuned_params == TunedParams::streams) text += fmt::format(", streams={}", access.streams);
  if (kernel->tuned_params == TunedParams::streams || kernel->tuned_params == TunedParams::prefetch) {
    text += fmt::format(", prefetch={}", access.prefetch_bytes);
  }
  if (kernel->tuned_params == TunedParams::panel) text += fmt::format(", panel={}", access.panel_bytes);
  return matrix_kernel == nullptr ? text : fmt::format("{}, with {}", text, matrix_kernel->name);
}

std::vector<const MatmulKernel*> plausible_kernels(const Linear& linear, BatchSizeBucket tokens,
                                                   const TuningOptions& options) {
  const auto default_for = [&](size_t count) { return &linear.kernel_for(count); };
  if (options.panel_from) return {default_for(tokens.least >= *options.panel_from ? SIZE_MAX : 1)};
  std::vector kernels = {default_for(tokens.least + std::min(tokens.most - tokens.least, tokens.least) / 2)};
  const auto add = [&](const MatmulKernel* kernel) {
    if (std::ranges::count(kernels, kernel) == 0) kernels.push_back(kernel);
  };
  const size_t most = std::min(tokens.most, SIZE_MAX / kCrossoverSlack) * kCrossoverSlack;
  add(default_for(std::max<size_t>(1, tokens.least / kCrossoverSlack)));
  add(default_for(most));
  for (const MatmulKernel* rival : linear.rivals()) {
    if (!options.fixes_isa && rival->min_tokens <= most) add(rival);
  }
  return kernels;
}

std::vector<KernelChoice> kernel_choices(const Linear& linear, BatchSizeBucket tokens, const TuningOptions& options) {
  std::vector<KernelChoice> choices;
  const auto add = [&](const KernelChoice& choice) {
    if (std::ranges::count(choices, choice.name(), &KernelChoice::name) == 0) choices.push_back(choice);
  };
  // The kernel matters more than its MemoryAccess, so kernels are compared first.
  const std::vector<const MatmulKernel*> kernels = plausible_kernels(linear, tokens, options);
  const MatmulKernel* shared = linear.matrix_kernel_for(tokens.least);
  const MatmulKernel* fixed = options.fixes_isa ? shared : nullptr;
  for (const MatmulKernel* kernel : kernels) {
    add({kernel, options.overrule(access_choices(kernel->tuned_params).front()), fixed});
  }
  if (shared != fixed) {
    // With a scale for each group, or in decode, the matrix unit is faster only on some devices.
    const bool is_likeliest = shared->min_tokens > 1 && shared->input.fold == 0;
    choices.insert(is_likeliest ? choices.begin() : choices.end(), {kernels.front(), choices.front().access, shared});
  }
  for (const MatmulKernel* kernel : kernels) {
    for (const MemoryAccess& access : access_choices(kernel->tuned_params))
      add({kernel, options.overrule(access), fixed});
  }
  return choices;
}

KernelRace::KernelRace(Autotuner& autotuner, const std::string& name, std::vector<KernelChoice> candidates)
    : choices(std::move(candidates)), race(autotuner.race(name, candidates_of(choices))) {}

}  // namespace lowbit
