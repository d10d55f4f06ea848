// Every matrix kernel that this CPU runs, on one thread: decode over weights too large for any cache, and prefill.
#include <cstring>

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "kernels/isa.h"
#include "lab/selftest/random_weights.h"
#include "lab/selftest/run_kernel.h"

namespace lowbit {
namespace {

constexpr size_t kInputs = 2048;

void measure(benchmark::State& state, const MatmulKernel* kernel, size_t tokens) {
  const Layout& layout = kernel->layout;
  const size_t strip_bytes = layout.strip_bytes(kInputs);
  const size_t strips = tokens <= 16 ? (size_t{256} << 20) / strip_bytes : 2048 / layout.tile_rows;
  const size_t outputs = strips * layout.tile_rows;

  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed): runs must be comparable.
  const Buffer strip = RandomWeights(*layout.encoding, layout.tile_rows, kInputs, random).pack(layout);
  const Buffer weights(strips * strip_bytes);
  for (size_t i = 0; i < strips; ++i) std::memcpy(weights.data() + i * strip_bytes, strip.data(), strip_bytes);
  const std::vector<float> x = random_floats(tokens * kInputs, random);
  const size_t y_stride = outputs + 16;
  std::vector<float> y(tokens * y_stride);

  const KernelRunner runner(*kernel, x.data(), tokens, kInputs);
  while (state.KeepRunning()) runner.multiply(weights.data(), outputs, y.data(), y_stride);

  const auto rate = [](size_t amount) {
    return benchmark::Counter(static_cast<double>(amount), benchmark::Counter::kIsIterationInvariantRate);
  };
  state.counters["MAC"] = rate(tokens * outputs * kInputs);
  state.counters["bytes"] = rate(strips * strip_bytes);
}

void register_kernels() {
  for (const Isa* isa : available_isas()) {
    for (const MatmulKernel& kernel : isa->matmuls()) {
      for (const size_t tokens : {1, 8, 288}) {
        const std::string name =
            fmt::format("{} {} {} tokens:{}", isa->name, kernel.layout.encoding->name, kernel.name, tokens);
        benchmark::RegisterBenchmark(name.c_str(), measure, &kernel, tokens)->Unit(benchmark::kMillisecond);
      }
    }
  }
}

}  // namespace
}  // namespace lowbit

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  lowbit::register_kernels();
  benchmark::RunSpecifiedBenchmarks();
}
