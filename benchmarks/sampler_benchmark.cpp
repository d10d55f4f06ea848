// Drawing a token from 262,144 logits: flat ones, and a model's if given a file from `lowbit eval --save-logits`.
#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/sampling/sampler.h"
#include "io/npy.h"

namespace lowbit {
namespace {

constexpr size_t kVocabulary = 262144;
constexpr size_t kMostRows = 128;
using Rows = std::vector<std::vector<float>>;

constexpr std::pair<const char*, SamplingOptions> kCases[] = {
    {"greedy", {.temperature = 0}},
    {"defaults", {}},
    {"top-k 64, top-p", {.temperature = 1, .top_k = 64}},
    {"defaults, penalty", {.repeat_penalty = 1.1}},
    {"min-p", {.temperature = 1, .top_k = 0, .top_p = 1, .min_p = 0.05}},
    {"top-p", {.temperature = 1, .top_k = 0}},
    {"temperature", {.temperature = 1, .top_k = 0, .top_p = 1}},
};

/// What a model with random weights gives.
Rows flat_rows(std::mt19937& random) {
  std::normal_distribution<float> normal;
  Rows rows(8, std::vector<float>(kVocabulary));
  for (std::vector<float>& row : rows) std::ranges::generate(row, [&] { return normal(random); });
  return rows;
}

/// A shorter row is extended with values from its own lower nine tenths, as if by rare tokens.
Rows model_rows(const NpyReader& file, std::mt19937& random) {
  if (file.shape().size() != 2 || file.shape()[1] < 2) fail("the file must hold rows of logits");
  const size_t width = file.shape()[1];
  Rows rows(std::min(kMostRows, file.shape()[0]), std::vector<float>(width));
  for (size_t index = 0; index < rows.size(); ++index) {
    std::vector<float>& row = rows[index];
    file.read(index * width, row);
    std::vector<float> tail = row;
    const size_t count = width * 9 / 10;
    std::ranges::nth_element(tail, tail.begin() + static_cast<ptrdiff_t>(count));
    while (row.size() < kVocabulary) row.push_back(tail[random() % count]);
  }
  return rows;
}

void measure(benchmark::State& state, const Rows* rows, SamplingOptions options, const std::vector<Token>* history) {
  options.seed = 1;
  Sampler sampler(options);
  std::vector<float> logits;
  std::vector<double> times;
  while (state.KeepRunning()) {
    // The head has just written the logits, so they are in the cache.
    logits = (*rows)[times.size() % rows->size()];
    const Stopwatch stopwatch;
    benchmark::DoNotOptimize(sampler.sample(logits, *history));
    state.SetIterationTime(times.emplace_back(stopwatch.seconds()));
  }
  std::ranges::sort(times);
  state.counters["median_us"] = times[times.size() / 2] * 1e6;
  state.counters["p95_us"] = times[times.size() * 95 / 100] * 1e6;
}

void run_cases(const char* logits_file) {
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed): runs must be comparable.
  std::vector<Token> history(64);
  for (Token& token : history) token = static_cast<Token>(random() % kVocabulary);
  std::vector<std::pair<std::string, Rows>> inputs = {{"flat", flat_rows(random)}};
  if (logits_file != nullptr) inputs.emplace_back("model", model_rows(NpyReader(logits_file), random));
  for (const auto& [input, rows] : inputs) {
    for (const auto& [name, options] : kCases) {
      benchmark::RegisterBenchmark(fmt::format("{}: {}", input, name).c_str(), measure, &rows, options, &history)
          ->UseManualTime()
          ->Iterations(static_cast<int64_t>(8 * rows.size()))
          ->Unit(benchmark::kMicrosecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace lowbit

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  try {
    lowbit::run_cases(argc > 1 ? argv[1] : nullptr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
