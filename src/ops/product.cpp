#include "ops/product.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <span>

#include "base/float16.h"
#include "formats/trellis_rows.h"

namespace lowbit {

static_assert(kLoweredSpan == kFinestFold);

namespace {

size_t token_bytes(const MatmulKernel& kernel, const Matrix& x) {
  return kernel.input.token_bytes + kernel.layout.tiles(x.columns) * kernel.input.tile_bytes;
}

void read_row_scales(const Layout& layout, const std::byte* strip, float* scales) {
  if (row_scale_bytes(*layout.encoding) == sizeof(float)) {
    std::memcpy(scales, strip, layout.tiles_at());
    return;
  }
  for (size_t row = 0; row < layout.tile_rows; ++row) {
    uint16_t bits = 0;
    std::memcpy(&bits, strip + row * sizeof bits, sizeof bits);
    scales[row] = bf16_to_f32(bits);
  }
}

bool changes_floats(const InputFormat& format) {
  return format.rounding.format != nullptr || format.rotates || format.channel_scales;
}

}  // namespace

KernelInput KernelInput::token_range(size_t first, size_t count) const {
  KernelInput part = *this;
  part.x = x.row_range(first, count);
  part.prepared += first * token_bytes(*kernel, x);
  return part;
}

KernelInput InputPreparer::start(const InputFormat& format, const MatmulKernel& kernel, const Matrix& x) {
  format_ = format;
  source_ = x;
  const size_t prepared_bytes = round_up(x.rows, kernel.input.block_tokens) * token_bytes(kernel, source_);
  const bool lowers = format_.activations == Activations::lowered;
  scales_ = lowers ? matrix_in(memory_.scales, x.rows, ceil_div(x.columns, kLoweredSpan)) : Matrix{};
  input_ = {.kernel = &kernel,
            .activations = format_.activations,
            .x = changes_floats(format_) ? matrix_in(memory_.changed, x.rows, x.columns) : x,
            .prepared = memory_.prepared.room_for<std::byte>(prepared_bytes)};
  return input_;
}

size_t InputPreparer::blocks() const {
  return format_ == Activations::f32 ? 0 : ceil_div(source_.rows, input_.kernel->input.block_tokens);
}

void InputPreparer::change_row(size_t row) const {
  const std::span<float> x(input_.x[row], source_.columns);
  const float* source = source_[row];
  if (format_.channel_scales) {
    std::transform(source, source + x.size(), format_.channel_scales->begin(), x.begin(), std::multiplies());
  } else if (format_.rotates) {
    std::copy_n(source, x.size(), x.begin());
  }
  if (format_.channel_scales || format_.rotates) source = x.data();
  if (format_.rotates) rotate_blocks(x);
  if (format_.activations == Activations::lowered) {
    format_.rounding.lower(source, x.size(), x.data(), scales_[row]);
  } else if (format_.rounding.format != nullptr) {
    format_.rounding.round(source, x.size(), x.data());
  }
}

void InputPreparer::prepare(size_t block) const {
  const ActivationLayout& form = input_.kernel->input;
  const Matrix& x = input_.x;
  const size_t first = block * form.block_tokens;
  const size_t tokens = std::min(form.block_tokens, x.rows - first);
  for (size_t row = first; row < first + tokens && changes_floats(format_); ++row) change_row(row);
  if (form.prepare == nullptr) return;
  form.prepare({x[first], x.stride, tokens, x.columns, format_.activations, scales_[first], scales_.stride},
               memory_.prepared.data() + first * token_bytes(*input_.kernel, source_));
}

std::optional<KernelInput> InputPreparer::share_with(const InputFormat& format, const MatmulKernel& kernel) const {
  if (format != format_ || kernel.input.prepare != input_.kernel->input.prepare) return std::nullopt;
  if (kernel.input.block_tokens != input_.kernel->input.block_tokens) return std::nullopt;
  if (token_bytes(kernel, source_) != token_bytes(*input_.kernel, source_)) return std::nullopt;
  KernelInput shared = input_;
  shared.kernel = &kernel;
  return shared;
}

void KernelCaller::multiply_expanded(const Layout& layout, const MatmulKernel& kernel, const MatmulArgs& product) {
  const size_t rows = round_up(kernel.role == KernelRole::matrix_unit ? kMatrixUnitOutputs : 1, layout.tile_rows);
  auto* expanded =
      expanded_.room_for<std::byte>(kernel.layout.bytes(rows, round_up(product.inputs, layout.encoding->group)));
  MatmulArgs part = product;
  part.weights = expanded;
  part.strip_bytes = kernel.layout.strip_bytes(product.inputs);
  part.access.prefetch_bytes = 0;
  for (size_t first = 0; first < product.outputs; first += rows) {
    part.outputs = std::min(rows, product.outputs - first);
    part.y = product.y + first;
    for (size_t strip = 0; strip < layout.strips(part.outputs); ++strip) {
      rows_->expand(*layout.encoding, product.weights + (first / layout.tile_rows + strip) * product.strip_bytes,
                    layout.tiles(product.inputs), expanded + strip * part.strip_bytes);
    }
    kernel.multiply(part);
  }
}

void KernelCaller::multiply(const PackedMatrix& weights, float scale, const KernelInput& input, size_t first_output,
                            const Matrix& y) {
  const Layout& layout = weights.layout;
  const size_t strip_bytes = layout.strip_bytes(weights.inputs);
  const std::byte* strips = weights.tiles + first_output / layout.tile_rows * strip_bytes;
  const size_t scales_bytes = layout.tiles_at() - layout.for_kernels().tiles_at();
  // `scale` is folded into the row scales of ternary weights, so that it rounds as in files that have only row scales.
  const bool joins_scale = weights.format->is_ternary();
  const MatmulArgs product{
      .weights = strips + scales_bytes,
      .strip_bytes = strip_bytes,
      .outputs = y.columns,
      .inputs = weights.inputs,
      .tokens = y.rows,
      .x = input.x.data,
      .x_stride = input.x.stride,
      .activations = input.activations,
      .prepared = input.prepared,
      .y = y.data,
      .y_stride = y.stride,
      .scratch = scratch_.data(),
      .ternary_scale = joins_scale ? scale : 1,
      .access = input.access,
  };
  if (input.kernel->layout.encoding == layout.encoding->expands_to) {
    multiply_expanded(layout.without_row_scales(), *input.kernel, product);
  } else {
    input.kernel->multiply(product);
  }
  if (scales_bytes != 0) {
    const size_t count = layout.strips(y.columns);
    auto* scales = row_scales_.room_for<float>(count * layout.tile_rows);
    for (size_t i = 0; i < count; ++i) read_row_scales(layout, strips + i * strip_bytes, scales + i * layout.tile_rows);
    for (size_t row = 0; row < y.rows; ++row) rows_->multiply(scales, y.columns, y[row]);
  }
  for (size_t row = 0; row < y.rows && scale != 1 && !joins_scale; ++row)
    rows_->scale(y[row], scale, y.columns, y[row]);
}

}  // namespace lowbit
