#include "kernels/spot_check.h"

#include <algorithm>
#include <random>

#include "base/float_mode.h"
#include "base/memory.h"

namespace lowbit {
namespace {

constexpr size_t kTokens = 33;
constexpr size_t kOutputs = 32;
constexpr size_t kInputs = 512;

class SpotProduct {
 public:
  SpotProduct() {
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): every start must judge alike.
    for (float& value : x_) value = static_cast<float>(random() % 2001) - 1000;
    // With the top bit of every exponent cleared, random bytes are valid packed weights with finite scales.
    for (std::byte& byte : std::span(weights_.data(), weights_.size())) byte = static_cast<std::byte>(random() & 0xBF);
  }

  std::vector<float> results_of(const MatmulKernel& kernel) {
    const ActivationLayout& form = kernel.input;
    const Activations activations = form.fold == 0 ? Activations::int8 : Activations::grouped;
    const size_t token_bytes = form.token_bytes + kernel.layout.tiles(kInputs) * form.tile_bytes;
    auto* prepared = prepared_.room_for<std::byte>(round_up(kTokens, form.block_tokens) * token_bytes);
    for (size_t first = 0; first < kTokens; first += form.block_tokens) {
      form.prepare({&x_[first * kInputs], kInputs, std::min(form.block_tokens, kTokens - first), kInputs, activations},
                   prepared + first * token_bytes);
    }
    std::vector<float> y(kTokens * kOutputs);
    kernel.multiply({weights_.data(), kernel.layout.strip_bytes(kInputs), kOutputs, kInputs, kTokens, x_.data(),
                     kInputs, activations, prepared, y.data(), kOutputs, scratch_.data()});
    return y;
  }

 private:
  std::vector<float> x_ = std::vector<float>(kTokens * kInputs);
  Buffer weights_{kOutputs * kInputs};
  Buffer prepared_;
  Buffer scratch_{kMatmulScratchBytes};
};

}  // namespace

const MatmulKernel& panel_of(const Isa& isa, const Encoding* encoding) {
  return *std::ranges::find_if(isa.matmuls(), [&](const MatmulKernel& kernel) {
    return kernel.layout.encoding == encoding && std::string_view(kernel.name) == "panel";
  });
}

bool panels_agree(const Isa& isa, const Isa& trusted) {
  constexpr const Encoding* kKinds[] = {&encodings::kInt4, &encodings::kNestedInt6, &encodings::kBareInt8};
  const StandardFloatMode mode;
  SpotProduct product;
  return std::ranges::all_of(kKinds, [&](const Encoding* encoding) {
    return product.results_of(panel_of(isa, encoding)) == product.results_of(panel_of(trusted, encoding));
  });
}

}  // namespace lowbit
