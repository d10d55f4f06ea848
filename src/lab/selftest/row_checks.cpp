#include <fmt/format.h>

#include "base/memory.h"
#include "lab/selftest/seeded_chunk.h"
#include "lab/selftest/twins.h"
#include "ops/linear.h"

namespace lowbit {
namespace {

using Floats = std::vector<float>;

/// A member of RowKernels, and how to get results from it for `count` elements or queries.
struct RowUse {
  const char* name;
  bool (*is_shared)(const RowKernels& a, const RowKernels& b);
  Floats (*run)(const Isa& isa, size_t count, std::mt19937& random);
};

template <auto kMember>
bool share(const RowKernels& a, const RowKernels& b) {
  return a.*kMember == b.*kMember;
}

/// The results extend past `count`, to catch writes beyond the end.
template <void (*kCall)(const RowKernels& rows, const float* x, size_t count, float* y)>
Floats run_in_place(const Isa& isa, size_t count, std::mt19937& random) {
  const RowKernels& rows = isa.rows();
  const Floats x = random_floats(count, random);
  Floats y = random_floats(count + kMostLanes, random, 4);
  // These reach past both ends of the range of exp.
  for (size_t i = 3; i < count; i += 4) y[i] *= 50;
  kCall(rows, x.data(), count, y.data());
  return y;
}

void call_rms_norm(const RowKernels& rows, const float* x, size_t count, float* y) {
  rows.rms_norm(y, x, count, 1e-5F, y);
}

void call_add(const RowKernels& rows, const float* x, size_t count, float* y) {
  rows.add(x, count, y);
}

void call_multiply(const RowKernels& rows, const float* x, size_t count, float* y) {
  rows.multiply(x, count, y);
}

void call_add_products(const RowKernels& rows, const float* x, size_t count, float* y) {
  rows.add_products(x, y, count, y);
}

void call_dot(const RowKernels& rows, const float* x, size_t count, float* y) {
  y[0] = rows.dot(x, y, count);
}

void call_center(const RowKernels& rows, const float* /*x*/, size_t count, float* y) {
  rows.center(y, count, y);
}

template <Gate kGate>
void call_activate(const RowKernels& rows, const float* /*x*/, size_t count, float* y) {
  rows.activate(kGate, count, y);
}

void call_scale(const RowKernels& rows, const float* x, size_t count, float* y) {
  rows.scale(x, 0.3F, count, y);
}

template <Gate kGate>
void call_gate(const RowKernels& rows, const float* x, size_t count, float* y) {
  rows.gate(kGate, x, count, y);
}

void call_rotate(const RowKernels& rows, const float* x, size_t count, float* y) {
  rows.rotate(x, x + count / 2, count / 2, y);
}

/// Appends each query's maximum and sum. Their padding is left out, since it varies with the vector width.
Floats with_maxima_and_sums(Floats results, const SeededChunk& chunk) {
  for (size_t q = 0; q < chunk.visible.size(); ++q) results.insert(results.end(), {chunk.maxima[q], chunk.sums[q]});
  return results;
}

Floats run_exponentiate(const Isa& isa, size_t count, std::mt19937& random) {
  const RowKernels& rows = isa.rows();
  SeededChunk chunk(count, kHeadBlock, random);
  rows.exponentiate(chunk.attention());
  return with_maxima_and_sums(chunk.scores, chunk);
}

Floats run_merge(const Isa& isa, size_t count, std::mt19937& random) {
  const RowKernels& rows = isa.rows();
  SeededChunk total(count, 2 * kHeadBlock, random);
  SeededChunk chunk = total;
  for (int i = 0; i < 3; ++i) {
    chunk.maxima = random_floats(chunk.maxima.size(), random, 8);
    chunk.sums = random_floats(chunk.sums.size(), random);
    chunk.outputs = random_floats(chunk.outputs.size(), random);
    rows.merge(chunk.softmax(), count, chunk.padded_head, total.softmax());
  }
  return with_maxima_and_sums(total.outputs, total);
}

/// Returns the outputs, and then the state.
template <bool kCorrects>
Floats run_recur(const Isa& isa, size_t count, std::mt19937& random) {
  const RowKernels& rows = isa.rows();
  constexpr size_t kTokens = 3;
  constexpr size_t kKeySize = 19;
  const size_t stride = count + kKeySize;
  Floats state = random_floats(round_up(count, kStateStripColumns) * kKeySize, random);
  Floats values = random_floats(kTokens * stride, random);
  const Floats queries = random_floats(values.size(), random);
  const Floats keys = random_floats(values.size(), random);
  const Floats factors = random_floats(2 * kTokens, random);
  rows.recur({state.data(), kKeySize, count, kTokens, queries.data(), keys.data(), values.data(), values.data(), stride,
              factors.data(), &factors[kTokens], kCorrects});
  values.insert(values.end(), state.begin(), state.end());
  return values;
}

/// Appends the weights of `count` rows of a codebook or trellis encoding, read from its expanded tiles.
void expand_rows(const Isa& isa, const Encoding& encoding, size_t count, std::mt19937& random, Floats& values) {
  const Layout layout = layout_for(isa, encoding);
  const Layout expanded = layout.for_kernels();
  const Buffer tiles = RandomWeights(encoding, count, kLargestGroup, random).pack(layout);
  const Buffer strip(expanded.strip_bytes(kLargestGroup));
  for (size_t row = 0; row < count; ++row) {
    if (row % layout.tile_rows == 0)
      isa.rows().expand(encoding, tiles.data() + layout.bytes(row, kLargestGroup), layout.tiles(kLargestGroup),
                        strip.data());
    for (size_t tile = 0; tile < expanded.tiles(kLargestGroup); ++tile) {
      Group group{};
      unpack_group(expanded, strip.data() + tile * expanded.tile_bytes(), row % layout.tile_rows, group);
      values.resize(values.size() + expanded.encoding->group);
      decode_group(*expanded.encoding, group, &values[values.size() - expanded.encoding->group]);
    }
  }
}

Floats run_expand(const Isa& isa, size_t count, std::mt19937& random) {
  Floats values;
  for (const Encoding* encoding : encodings::kWithCodebooks) expand_rows(isa, *encoding, count, random, values);
  for (const Encoding* encoding : encodings::kWithTrellises) expand_rows(isa, *encoding, count, random, values);
  return values;
}

constexpr RowUse kRowUses[] = {
    {"rms_norm", share<&RowKernels::rms_norm>, run_in_place<call_rms_norm>},
    {"add", share<&RowKernels::add>, run_in_place<call_add>},
    {"multiply", share<&RowKernels::multiply>, run_in_place<call_multiply>},
    {"add_products", share<&RowKernels::add_products>, run_in_place<call_add_products>},
    {"dot", share<&RowKernels::dot>, run_in_place<call_dot>},
    {"scale", share<&RowKernels::scale>, run_in_place<call_scale>},
    {"center", share<&RowKernels::center>, run_in_place<call_center>},
    {"silu", share<&RowKernels::activate>, run_in_place<call_activate<Gate::silu>>},
    {"gelu", share<&RowKernels::activate>, run_in_place<call_activate<Gate::gelu>>},
    {"swiglu", share<&RowKernels::gate>, run_in_place<call_gate<Gate::silu>>},
    {"gelu_tanh", share<&RowKernels::gate>, run_in_place<call_gate<Gate::gelu_tanh>>},
    {"squared_relu", share<&RowKernels::gate>, run_in_place<call_gate<Gate::squared_relu>>},
    {"sigmoid", share<&RowKernels::gate>, run_in_place<call_gate<Gate::sigmoid>>},
    {"clamped_swiglu", share<&RowKernels::gate>, run_in_place<call_gate<Gate::clamped_swiglu>>},
    {"rotate", share<&RowKernels::rotate>, run_in_place<call_rotate>},
    {"exponentiate", share<&RowKernels::exponentiate>, run_exponentiate},
    {"merge", share<&RowKernels::merge>, run_merge},
    {"delta_rule", share<&RowKernels::recur>, run_recur<true>},
    {"mamba_scan", share<&RowKernels::recur>, run_recur<false>},
    {"expand", share<&RowKernels::expand>, run_expand},
};
static_assert(sizeof(RowKernels) == 14 * sizeof(RowKernels::add), "give the new row kernel a place in kRowUses");

class RowTrial {
 public:
  struct Kernel {
    const RowUse* use;
    const Isa* isa;
  };

  static std::vector<Kernel> kernels_of(const Isa& isa) {
    std::vector<Kernel> kernels;
    for (const RowUse& use : kRowUses) kernels.push_back({&use, &isa});
    return kernels;
  }
  static std::string name_of(const Kernel& kernel) { return kernel.use->name; }
  static bool are_twins(const Kernel& a, const Kernel& b) { return a.use == b.use; }
  static bool are_same(const Kernel& a, const Kernel& b) { return a.use->is_shared(a.isa->rows(), b.isa->rows()); }

  explicit RowTrial(const Kernel& portable) : portable_(portable) {}

  std::string fault_of(const Kernel& kernel) const {
    for (const size_t count : {1, 6, 16, 19, 46, 150}) {
      const Floats expected = results_of(portable_, count);
      const std::string difference = first_difference(results_of(kernel, count), expected, expected.size());
      if (!difference.empty()) return fmt::format("a count of {}: {}", count, difference);
    }
    return "";
  }

 private:
  static Floats results_of(const Kernel& kernel, size_t count) {
    std::mt19937 random = seeded_random();
    return kernel.use->run(*kernel.isa, count, random);
  }

  const Kernel& portable_;
};

}  // namespace

std::vector<Check> check_rows(IsaList isas, ThreadPool& pool) {
  return check_against_reference<RowTrial>(isas, pool);
}

}  // namespace lowbit
