#include "model/blocks/convolution.h"

#include "model/step.h"

namespace lowbit {

Convolution::Convolution(Binder& binder, const TensorName& weights, const TensorName& bias, size_t channels,
                         const HeadTiling& tiling)
    : channels_(channels),
      earlier_taps_(binder.spec().recurrence.taps - 1),
      slot_(binder.slot(earlier_taps_ * channels)) {
  const size_t taps = earlier_taps_ + 1;
  const Parameter& by_channel = binder.parameter({weights, {channels, taps}, tiling});
  weights_.resize(by_channel.size());
  for (size_t i = 0; i < by_channel.size(); ++i) weights_[i % taps * channels + i / taps] = by_channel[i];
  bias_ = binder.has_parameter(bias) ? binder.parameter({bias, {channels}, tiling}) : Parameter(channels);
}

void Convolution::run(const Step& step, const Matrix& x, size_t first, size_t count, const Matrix& y) const {
  for (size_t row = 0; row < x.rows; ++row) {
    const Place place = step.places()[row];
    const StateStore::SlotUpdate ring = step.state().slot(slot_, place);
    const auto earlier = [&](size_t tap) {
      return ring.open((place.position + tap) % earlier_taps_ * channels_ + first, count);
    };
    std::copy_n(&bias_[first], count, y[row] + first);
    for (size_t tap = 0; tap <= earlier_taps_; ++tap) {
      const float* input = tap < earlier_taps_ ? earlier(tap) : x[row] + first;
      step.kernels().add_products(&weights_[tap * channels_ + first], input, count, y[row] + first);
    }
    std::copy_n(x[row] + first, count, earlier(0));
  }
}

}  // namespace lowbit
