#include "model/blocks/short_conv.h"

#include <algorithm>

#include "model/blocks/convolution.h"
#include "model/step.h"

namespace lowbit {
namespace {

/// One work item convolves this many channels, for every token of the step.
constexpr size_t kChannelsPerItem = 256;

struct ShortConvNorms {
  TensorName norm;
  TensorName post_norm;
};

class ShortConvBlock final : public Block {
 public:
  ShortConvBlock(Binder& binder, const ShortConvNorms& /*norms*/)
      : width_(binder.spec().width),
        input_(binder.projections("conv_input", {width_}, {{{"conv.in_proj", "shortconv.in_proj"}, 3 * width_}})),
        convolution_(binder, {"conv.conv.weight", "shortconv.conv.weight"}, {"conv.conv.bias", "shortconv.conv.bias"},
                     width_),
        output_(binder.projections("conv_output", {.width = width_, .source = &input_, .can_rescale = false},
                                   {{{"conv.out_proj", "shortconv.out_proj"}, width_}})) {}

  Matrix run(Step& step, const Matrix& x) const override {
    const Matrix projected = step.scratch(x.rows, 3 * width_);
    step.multiply(input_, x, {projected});
    if (step.is_cut_short()) return {};
    const Matrix mixed = step.drop_finished_rows(mix(step, projected));
    if (mixed.rows == 0) return {};
    const Matrix update = step.scratch(mixed.rows, width_);
    step.multiply(output_, mixed, {update});
    return update;
  }

 private:
  Matrix mix(Step& step, const Matrix& projected) const {
    const Matrix b = projected.column_range(0, width_);
    const Matrix c = projected.column_range(width_, width_);
    const Matrix x = projected.column_range(2 * width_, width_);
    const Matrix mixed = step.scratch(x.rows, width_);
    const size_t items = ceil_div(width_, kChannelsPerItem);
    const auto mix_channels = [&](size_t item, int /*worker*/) {
      const size_t first = item * kChannelsPerItem;
      const size_t count = std::min(kChannelsPerItem, width_ - first);
      for (size_t row = 0; row < x.rows; ++row) step.kernels().multiply(b[row] + first, count, x[row] + first);
      convolution_.run(step, x, first, count, mixed);
      for (size_t row = 0; row < x.rows; ++row) step.kernels().multiply(c[row] + first, count, mixed[row] + first);
    };
    step.pool().for_each(items, mix_channels, x.rows <= kMostRowsAlone ? items : 1);
    step.profiler().finish("convolution");
    return mixed;
  }

  size_t width_;
  const Projections& input_;  ///< [3 * width, width]
  Convolution convolution_;
  const Projections& output_;  ///< [width, width]
};

}  // namespace

void add_short_conv(Binder& binder, const TensorName& norm, const TensorName& post_norm) {
  binder.add_block<ShortConvBlock>(ShortConvNorms{norm, post_norm});
}

}  // namespace lowbit
