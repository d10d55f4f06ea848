#include "ops/linear.h"

#include <utility>

#include "base/error.h"
#include "base/option_names.h"
#include "formats/catalog.h"

namespace lowbit {
namespace {

InputFormat settle_input(InputFormat input, const Encoding& weights) {
  const bool integers = weights.element == Element::integer || weights.element == Element::trit;
  if (input.rounding.format != nullptr) {
    input.activations = integers && input.rounding.lowers_to_integers() ? Activations::lowered : Activations::f32;
    return input;
  }
  if (!integers) {
    if (input.activations == Activations::int8) return Rounding{&formats::kInt8};
    if (input.activations == Activations::int4) return Rounding{&formats::kInt4};
    return Activations::f32;
  }
  const bool has_groups = weights.element == Element::integer && weights.scale != ScaleType::none;
  return input.activations == Activations::grouped && !has_groups ? Activations::int8 : input;
}

bool takes(const ActivationLayout& form, const InputFormat& input) {
  if ((form.prepare == nullptr) != (input.activations == Activations::f32)) return false;
  return input.activations != Activations::lowered || (form.fold != 0 && input.rounding.scale_span() % form.fold == 0);
}

const MatmulKernel* best_for(const std::vector<const MatmulKernel*>& kernels, size_t tokens) {
  const MatmulKernel* best = nullptr;
  for (const MatmulKernel* kernel : kernels) {
    if (kernel->min_tokens <= tokens && (best == nullptr || kernel->min_tokens >= best->min_tokens)) best = kernel;
  }
  return best;
}

}  // namespace

std::string to_string(const InputFormat& input) {
  constexpr const char* kNames[] = {"f32", "int8/group", "int8/token", "int4/token"};
  const Format* format = input.rounding.format;
  return format != nullptr ? std::string(format->name) : kNames[static_cast<size_t>(input.activations)];
}

Layout layout_for(const Isa& isa, const Encoding& encoding) {
  for (const MatmulKernel& kernel : isa.matmuls()) {
    const Layout layout{&encoding, kernel.layout.tile_rows};
    if (kernel.layout == layout.for_kernels()) return layout;
  }
  fail_on(ErrorCode::bad_input, "isa", "the {} kernels do not cover the encoding {}; try {}", isa.name, encoding.name,
          option_setting("isa", "portable"));
}

Linear::Linear(const PackedMatrix& weights, Epilogue epilogue, const Isa& isa, const InputFormat& input)
    : weights_(weights), epilogue_(std::move(epilogue)), input_(settle_input(input, *weights.layout.encoding)) {
  input_.channel_scales = weights.channel_scales;
  input_.rotates = weights.format->is_trellis();
  if (input_.rotates && !weights.format->fits(weights.inputs))
    fail("rows of {} weights are not whole blocks of {}; use iq4_nl", weights.inputs, weights.format->name);
  // The first matching kernel fixes the fold (the inputs per activation scale), which affects the result's bits.
  for (const MatmulKernel& kernel : isa.matmuls()) {
    const bool reads_tiles =
        kernel.layout == weights.layout.without_row_scales() || kernel.layout == weights.layout.for_kernels();
    if (!reads_tiles || !takes(kernel.input, input_)) continue;
    const KernelRole role = kernels_.empty() ? kernel.role : kernels_.front()->role;
    if (kernel.role == role) kernels_.push_back(&kernel);
    if (kernel.role == KernelRole::matrix_unit && role == KernelRole::usual) matrix_kernels_.push_back(&kernel);
  }
  if (kernels_.empty()) {
    fail("no {} kernel multiplies {} by {} activations", isa.name, to_string(weights.layout), to_string(input_));
  }
  for (const MatmulKernel& rival : isa.rivals()) {
    const bool fits = rival.layout == weights.layout.for_kernels() && takes(rival.input, input_);
    if (fits && rival.role == kernels_.front()->role) rivals_.push_back(&rival);
  }
  if ((weights.layout.encoding == &encodings::kInt8Rows || input_.rotates) && weights.inputs > kLongestWholeRow) {
    fail("rows of {} weights are too long for {}, which sums at most {}; use int8-g32", weights.inputs,
         weights.format->name, kLongestWholeRow);
  }
}

Demand Linear::demand(size_t tokens) const {
  Demand demand{.bytes = static_cast<double>(weights_.bytes())};
  (multiplies_integers() ? demand.integer_products : demand.float_products) =
      static_cast<double>(tokens * weights_.outputs * weights_.inputs);
  if (epilogue_.branch) {
    demand += epilogue_.branch->v.demand(tokens);
    demand += epilogue_.branch->u.demand(tokens);
  }
  return demand;
}

const MatmulKernel& Linear::kernel_for(size_t tokens) const {
  return *best_for(kernels_, tokens);
}

const MatmulKernel* Linear::matrix_kernel_for(size_t tokens) const {
  return best_for(matrix_kernels_, tokens);
}

}  // namespace lowbit
