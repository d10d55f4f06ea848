#include "model/load/ternary_policy.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/error.h"
#include "base/memory.h"
#include "base/names.h"
#include "formats/catalog.h"
#include "io/printable.h"
#include "model/load/presets.h"
#include "model/load/read_spec.h"
#include "model/load/stored_rows.h"

namespace lowbit {
namespace {

/// A tensor is scanned, and its pages are released, in batches of about this many values.
constexpr size_t kScanValues = size_t{1} << 20;

/// Whether the options ask for ternary weights, or for int8 or int4 activations. Otherwise float weights stay floats.
bool asks_for_trits(const LoadOptions& options) {
  const std::string weights = lower_case(options.weights);
  if (find_preset(weights) != nullptr) return false;
  if (!weights.empty() && weights != "keep") return format_named(weights).holds_trits();
  const Format* activations = find_format(options.activations);
  return activations == &formats::kInt8 || activations == &formats::kInt4;
}

}  // namespace

TernaryPolicy::TernaryPolicy(const Checkpoint& checkpoint, const Config& config, const LoadOptions& options,
                             ThreadPool& pool)
    : checkpoint_(checkpoint),
      pool_(pool),
      scheme_(read_scheme(config)),
      wants_floats_lowered_(asks_for_trits(options)) {}

TernaryPolicy::Scheme TernaryPolicy::read_scheme(const Config& config) {
  if (!is_ternary_folder(config)) return Scheme::none;
  const Config settings = config.section("quantization_config");
  if (const auto method = settings.text("quant_method"); method != "bitnet") {
    fail("{} is quantized with '{}', which lowbit cannot read; use the float checkpoint or a GGUF file",
         config.origin(), printable(method.value_or("an unnamed method")));
  }
  if (settings.flag("use_rms_norm").value_or(false)) settings.reject("use_rms_norm", "false");
  for (const std::string& module : settings.texts("modules_to_not_convert").value_or(std::vector<std::string>{})) {
    if (module != "lm_head") settings.reject("modules_to_not_convert", "every projection but lm_head to be ternary");
  }
  const std::string linear_class = settings.text("linear_class").value_or("bitlinear");
  const std::string mode = settings.text("quantization_mode").value_or("offline");
  if (mode != "offline" && mode != "online") settings.reject("quantization_mode", "offline or online");
  if (linear_class == "bitlinear") return Scheme::divide_by_scale;
  if (linear_class != "autobitlinear") settings.reject("linear_class", "bitlinear or autobitlinear");
  return mode == "online" ? Scheme::round_on_loading : Scheme::multiply_by_scale;
}

TernaryPolicy::Taken TernaryPolicy::take(TensorSource& source, const std::string& name,
                                         const std::vector<size_t>& shape) const {
  if (shape.size() > 2 && scheme_ != Scheme::none) {
    fail("tensor '{}' stacks experts in a ternary checkpoint, which lowbit cannot read; use the float checkpoint",
         name);
  }
  if (scheme_ == Scheme::divide_by_scale || scheme_ == Scheme::multiply_by_scale) {
    return take_scaled(source, name, shape[0], shape[1]);
  }
  const Tensor& tensor = source.take(name, shape);
  if (shape.size() > 2) return {&tensor};
  // A packed file's tiles were already converted when it was packed.
  if (is_tiled(checkpoint_, tensor)) return {&tensor};
  if (scheme_ == Scheme::round_on_loading) return {&tensor, TernaryRows::rounded(tensor, mean_magnitude(tensor))};

  const Format& format = *tensor.format;
  if (!format.holds_trits() && !(format.is_float() && wants_floats_lowered_)) return {&tensor};
  const TernaryRows rows = TernaryRows::stored(tensor);
  const bool has_one_scale = format.tensor_trailer_bytes != 0 || all_rows_are_ternary(rows, tensor);
  return {&tensor, has_one_scale ? std::optional(rows) : std::nullopt};
}

TernaryPolicy::Taken TernaryPolicy::take_scaled(TensorSource& source, const std::string& name, size_t outputs,
                                                size_t inputs) const {
  const Tensor* found = source.find(name);
  const bool packed = found != nullptr && found->type_name == "U8";
  const Tensor& tensor =
      packed ? source.take_raw(name, {ceil_div(outputs, 4), inputs}) : source.take(name, {outputs, inputs});
  const float stated = source.take_scalar(name + "_scale");
  const bool multiplies = scheme_ == Scheme::multiply_by_scale;
  const float scale = multiplies ? stated : 1 / stated;
  Taken taken{.tensor = &tensor, .bias_scale = multiplies ? scale : 1};
  if (!is_tiled(checkpoint_, tensor)) {
    taken.rows = packed ? TernaryRows::packed(tensor, scale) : TernaryRows::stored(tensor, scale);
  }
  return taken;
}

bool TernaryPolicy::all_rows_are_ternary(const TernaryRows& rows, const Tensor& tensor) const {
  const size_t batch = ceil_div(kScanValues, tensor.shape[1]);
  std::atomic<bool> reads = true;
  pool_.for_each(ceil_div(tensor.shape[0], batch), [&](size_t index, int /*worker*/) {
    std::vector<std::byte> plain(formats::kTernary.bytes_for(tensor.shape[1]));
    for (size_t row = index * batch; row < std::min((index + 1) * batch, tensor.shape[0]) && reads; ++row) {
      if (!rows.read(row, plain)) reads = false;
    }
    checkpoint_.release(rows.bytes_under(index * batch, batch));
  });
  return reads;
}

/// Summed in doubles and in a fixed order, so it is the same on any machine and at any thread count.
float TernaryPolicy::mean_magnitude(const Tensor& tensor) const {
  constexpr size_t kLanes = 8;
  const Format& format = *tensor.format;
  const size_t count = tensor.shape[0] * tensor.shape[1];
  std::vector<double> sums(ceil_div(count, kScanValues));
  pool_.for_each(sums.size(), [&](size_t index, int /*worker*/) {
    const size_t size = std::min(kScanValues, count - index * kScanValues);
    const auto bytes = tensor.bytes.subspan(format.bytes_for(index * kScanValues), format.bytes_for(size));
    std::vector<float> values(round_up(size, kLanes));
    format.decode(bytes.data(), size, values.data());
    checkpoint_.release(bytes);
    std::array<double, kLanes> lanes{};
    for (size_t first = 0; first < size; first += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] += std::abs(values[first + lane]);
    }
    sums[index] = std::accumulate(lanes.begin(), lanes.end(), 0.0);
  });
  const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(count);
  if (!std::isfinite(mean)) {
    fail("tensor '{}' holds a NaN or an infinity; the checkpoint is damaged, so download it again",
         printable(tensor.name));
  }
  return static_cast<float>(mean);
}

const Encoding* ternary_encoding_named(std::string_view kernel) {
  const std::string name = lower_case(kernel);
  if (name.empty() || name == "auto") return nullptr;
  std::string known;
  for (const Encoding* encoding : encodings::kAll) {
    if (encoding->element != Element::trit) continue;
    if (encoding->name == name) return encoding;
    known.append(", ").append(encoding->name);
  }
  fail("there is no ternary kernel '{}'; choose one of auto{}", kernel, known);
}

}  // namespace lowbit
