#include <set>

#include <fmt/format.h>

#include "lab/selftest/random_weights.h"
#include "lab/selftest/run_kernel.h"
#include "lab/selftest/twins.h"

namespace lowbit {
namespace {

struct ProductCase {
  const char* purpose;
  size_t outputs;
  size_t inputs;
  Activations activations;
  Codes codes = Codes::random;  ///< Extreme codes are tested with extreme activations.
  float magnitude = 1;          ///< The magnitude of the activations.
  bool tries_remainders = false;

  std::set<size_t> token_counts(size_t block) const {
    if (!tries_remainders) return {1, block + 1};
    return {1, 2, 3, std::max<size_t>(block - 1, 1), block, block + 1, 2 * block + 3};
  }
};

/// The test cases of a kernel. Every output count leaves a partial last strip, at any tile height.
std::vector<ProductCase> cases_for(const MatmulKernel& kernel) {
  const bool takes_floats = kernel.input.prepare == nullptr;
  const bool sums_whole_rows = kernel.input.fold == 0;
  const auto usual = takes_floats ? Activations::f32 : sums_whole_rows ? Activations::int8 : Activations::grouped;
  const size_t inputs = round_up(64, kernel.layout.encoding->group);
  std::vector<ProductCase> cases = {
      {.purpose = "blocks of tokens", .outputs = 19, .inputs = inputs, .activations = usual, .tries_remainders = true},
      {"many strips", 139, inputs, usual},
      {"several panels and a short last group", 3, takes_floats ? 789U : 2581U, usual},
      {"denormal activations", 3, 37, usual, Codes::random, 1e-39F},
  };
  if (takes_floats) return cases;
  const size_t long_sum = sums_whole_rows ? 2048 : kLargestGroup;
  cases.push_back({"the lowest codes", 3, long_sum, usual, Codes::lowest});
  cases.push_back({"the highest codes", 3, long_sum, usual, Codes::highest});
  cases.push_back({"4-bit activations", 5, inputs, Activations::int4});
  if (sums_whole_rows) return cases;
  cases.push_back({"a scale per token", 5, inputs, Activations::int8});
  cases.push_back({"lowered activations", 5, inputs, Activations::lowered});
  return cases;
}

/// The data of a case, and the portable kernel's results for as many tokens as any kernel has taken so far.
class SeededProduct {
 public:
  SeededProduct(const MatmulKernel& portable, const ProductCase& shape, std::mt19937& random)
      : portable_(portable),
        shape_(shape),
        random_(random),
        weights_(*portable.layout.encoding, shape.outputs, shape.inputs, random, shape.codes),
        portable_tiles_(weights_.pack(portable.layout)) {}

  std::string fault_of(const MatmulKernel& kernel) {
    const std::set<size_t> counts = shape_.token_counts(kernel.input.block_tokens);
    extend_to(*counts.rbegin());
    const Buffer own_tiles = kernel.layout == portable_.layout ? Buffer() : weights_.pack(kernel.layout);
    const Buffer& tiles = kernel.layout == portable_.layout ? portable_tiles_ : own_tiles;
    for (const size_t tokens : counts) {
      std::vector<float> actual((tokens + kernel.input.block_tokens) * stride(), kUntouched);
      std::vector<float> expected = actual;
      std::copy_n(expected_.begin(), tokens * stride(), expected.begin());
      run(kernel, tiles, 0, tokens, actual.data());
      if (const std::string difference = first_difference(actual, expected, stride()); !difference.empty()) {
        return fmt::format("{}x{} weights by {} tokens ({}): {}", shape_.outputs, shape_.inputs, tokens, shape_.purpose,
                           difference);
      }
    }
    return "";
  }

 private:
  /// A canary after each token's results, and after the last token, where a kernel must not write.
  static constexpr float kUntouched = 42;

  size_t stride() const { return shape_.outputs + 3; }
  size_t scales_per_token() const { return ceil_div(shape_.inputs, kFinestFold); }

  void extend_to(size_t tokens) {
    const size_t first = expected_.size() / stride();
    if (first >= tokens) return;
    for (size_t token = first; token < tokens; ++token) add_token(token);
    expected_.resize(tokens * stride(), kUntouched);
    run(portable_, portable_tiles_, first, tokens - first, &expected_[first * stride()]);
  }

  void add_token(size_t token) {
    std::vector<float> x = random_floats(shape_.inputs, random_, shape_.magnitude);
    if (shape_.codes != Codes::random) x.assign(x.size(), token % 2 == 0 ? 1 : -1);
    if (shape_.activations == Activations::lowered) {
      for (float& code : x) code = static_cast<float>(random_() % 255) - 127;
      const std::vector<float> scales = random_floats(scales_per_token(), random_);
      for (size_t i = 0; i < scales.size(); ++i) {
        scales_.push_back(std::abs(scales[i * kFinestFold / portable_.input.fold]));
      }
    }
    x_.insert(x_.end(), x.begin(), x.end());
  }

  void run(const MatmulKernel& kernel, const Buffer& tiles, size_t first, size_t tokens, float* y) const {
    const float* scales = scales_.empty() ? nullptr : &scales_[first * scales_per_token()];
    KernelRunner(kernel, &x_[first * shape_.inputs], tokens, shape_.inputs, shape_.activations, scales)
        .multiply(tiles.data(), shape_.outputs, y, stride());
  }

  const MatmulKernel& portable_;
  ProductCase shape_;
  std::mt19937& random_;
  RandomWeights weights_;
  Buffer portable_tiles_;
  std::vector<float> x_;
  std::vector<float> scales_;
  std::vector<float> expected_;
};

class MatmulTrial {
 public:
  using Kernel = MatmulKernel;

  static auto kernels_of(const Isa& isa) { return isa.matmuls(); }
  static std::string name_of(const Kernel& kernel) {
    return fmt::format("{} on {}", kernel.name, to_string(kernel.layout));
  }
  /// Whether two kernels must give identical results. The tile height and the token block size do not matter.
  static bool are_twins(const Kernel& a, const Kernel& b) {
    return a.layout.encoding == b.layout.encoding && (a.input.prepare == nullptr) == (b.input.prepare == nullptr) &&
           a.input.fold == b.input.fold && (a.role == KernelRole::fine) == (b.role == KernelRole::fine);
  }
  static bool are_same(const Kernel& a, const Kernel& b) {
    return a.multiply == b.multiply && a.input.prepare == b.input.prepare && a.layout == b.layout;
  }

  explicit MatmulTrial(const Kernel& portable) {
    for (const ProductCase& shape : cases_for(portable)) products_.emplace_back(portable, shape, random_);
  }

  std::string fault_of(const Kernel& kernel) {
    for (SeededProduct& product : products_) {
      if (std::string fault = product.fault_of(kernel); !fault.empty()) return fault;
    }
    return "";
  }

 private:
  std::mt19937 random_ = seeded_random();
  std::vector<SeededProduct> products_;
};

}  // namespace

std::vector<Check> check_matmuls(IsaList isas, ThreadPool& pool) {
  return check_against_reference<MatmulTrial>(isas, pool);
}

}  // namespace lowbit
