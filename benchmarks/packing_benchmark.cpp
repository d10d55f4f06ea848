// What packing buys: Q4_0 as GGUF stores it against the same weights in tiles, on one thread and to the same bits.
// Activations are quantized before the clock starts, on both sides.
#include <cstdio>

#ifdef __x86_64__
#include <cstring>

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "formats/format.h"
#include "kernels/isa.h"
#include "lab/selftest/random_weights.h"
#include "lab/selftest/run_kernel.h"
#include "os/cpu.h"
#include "row_major_q4_0.h"

namespace lowbit {
namespace {

constexpr size_t kInputs = 2048;
/// A matrix is copies of this many random rows, a whole number of strips on every instruction set.
constexpr size_t kDistinctRows = 256;

struct Workload {
  const char* name;
  size_t tokens;
  size_t outputs;

  size_t y_stride() const { return outputs + 16; }
};

// Decode reads 302 MB of weights, more than a cache holds.
constexpr Workload kWorkloads[] = {{"decode", 1, 262144}, {"prefill", 288, 2048}};

struct Operands {
  explicit Operands(const Workload& workload)
      : weights(encodings::kInt4, kDistinctRows, kInputs, random),
        x(random_floats(workload.tokens * kInputs, random)) {}

  Buffer blocks() const {
    const Format& format = format_named("q4_0");
    Buffer bytes(weights.groups.size() * format.block_bytes);
    for (size_t i = 0; i < weights.groups.size(); ++i) {
      format.raise(weights.groups[i], bytes.data() + i * format.block_bytes);
    }
    return bytes;
  }

  std::mt19937 random{5};  // NOLINT(bugprone-random-generator-seed): runs must be comparable.
  RandomWeights weights;
  std::vector<float> x;
};

/// In either layout, a weight takes the same room.
Buffer repeat_rows(const Buffer& distinct, size_t outputs) {
  constexpr size_t kBytes = kDistinctRows * kInputs / row_major::kBlockValues * row_major::kBlockBytes;
  // One more copy's room keeps prefetched addresses inside the buffer.
  Buffer all((outputs / kDistinctRows + 1) * kBytes);
  for (size_t i = 0; i < outputs / kDistinctRows; ++i) std::memcpy(all.data() + i * kBytes, distinct.data(), kBytes);
  return all;
}

class RowMajorProduct {
 public:
  explicit RowMajorProduct(const Workload& workload)
      : workload_(workload),
        operands_(workload),
        weights_(repeat_rows(operands_.blocks(), workload.outputs)),
        x_(row_major::quantize(operands_.x)) {}

  void multiply(std::vector<float>& y) const {
    row_major::multiply(weights_.data(), workload_.outputs, kInputs, x_.data(), workload_.tokens, y.data(),
                        workload_.y_stride());
  }

 private:
  Workload workload_;
  Operands operands_;
  Buffer weights_;
  std::vector<row_major::ActivationBlock> x_;
};

class PackedProduct {
 public:
  PackedProduct(const Workload& workload, const MatmulKernel& kernel)
      : workload_(workload),
        operands_(workload),
        weights_(repeat_rows(operands_.weights.pack(kernel.layout), workload.outputs)),
        runner_(kernel, operands_.x.data(), workload.tokens, kInputs) {}

  void multiply(std::vector<float>& y) const {
    runner_.multiply(weights_.data(), workload_.outputs, y.data(), workload_.y_stride());
  }

 private:
  Workload workload_;
  Operands operands_;
  Buffer weights_;
  KernelRunner runner_;
};

/// The one that the engine would choose.
const MatmulKernel& kernel_for(const Isa& isa, size_t tokens) {
  const MatmulKernel* chosen = nullptr;
  for (const MatmulKernel& kernel : isa.matmuls()) {
    const bool fits = kernel.layout.encoding == &encodings::kInt4 && kernel.input.prepare != nullptr &&
                      kernel.role == KernelRole::usual;
    if (fits && (chosen == nullptr || kernel.min_tokens <= tokens)) chosen = &kernel;
  }
  return *chosen;
}

template <class Product>
std::vector<float> result_of(const Workload& workload, const Product& product) {
  std::vector<float> y(workload.tokens * workload.y_stride());
  product.multiply(y);
  return y;
}

bool gives_the_same_bits(Workload workload, const MatmulKernel& kernel) {
  workload.outputs = kDistinctRows;
  const std::vector<float> plain = result_of(workload, RowMajorProduct(workload));
  const std::vector<float> packed = result_of(workload, PackedProduct(workload, kernel));
  return std::ranges::equal(std::as_bytes(std::span(plain)), std::as_bytes(std::span(packed)));
}

template <class Product>
void measure(benchmark::State& state, const Workload& workload, const Product& product) {
  std::vector<float> y = result_of(workload, product);
  while (state.KeepRunning()) {
    product.multiply(y);
    benchmark::DoNotOptimize(y.data());
  }
  const auto rate = [](size_t amount) {
    return benchmark::Counter(static_cast<double>(amount), benchmark::Counter::kIsIterationInvariantRate);
  };
  state.counters["MAC"] = rate(workload.tokens * workload.outputs * kInputs);
  state.counters["bytes"] = rate(format_named("q4_0").bytes_for(workload.outputs * kInputs));
}

void measure_row_major(benchmark::State& state, const Workload* workload) {
  measure(state, *workload, RowMajorProduct(*workload));
}

void measure_packed(benchmark::State& state, const Workload* workload, const MatmulKernel* kernel) {
  measure(state, *workload, PackedProduct(*workload, *kernel));
}

/// AVX2 on both sides isolates the layout. A better instruction set's tiles are timed as well.
int compare_layouts(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  std::vector<const Isa*> isas = {&isa_named("avx2")};
  if (const Isa* best = &isa_named("auto"); best != isas[0]) isas.push_back(best);
  for (const Workload& workload : kWorkloads) {
    benchmark::RegisterBenchmark(fmt::format("{} row-major avx2", workload.name).c_str(), measure_row_major, &workload)
        ->Unit(benchmark::kMillisecond);
    for (const Isa* isa : isas) {
      const MatmulKernel& kernel = kernel_for(*isa, workload.tokens);
      const std::string name = fmt::format("{} packed {}", workload.name, isa->name);
      if (!gives_the_same_bits(workload, kernel)) {
        std::fprintf(stderr, "error: %s and the row-major kernel give different bits\n", name.c_str());
        return 1;
      }
      benchmark::RegisterBenchmark(name.c_str(), measure_packed, &workload, &kernel)->Unit(benchmark::kMillisecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}

}  // namespace
}  // namespace lowbit
#endif

int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) {
#ifdef __x86_64__
  if (lowbit::os::cpu_features().avx2) return lowbit::compare_layouts(argc, argv);
#endif
  std::puts("Skipped: the row-major kernel needs a CPU with AVX2.");
}
