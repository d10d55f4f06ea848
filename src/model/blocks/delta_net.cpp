#include "model/blocks/delta_net.h"

#include <cmath>
#include <string_view>
#include <vector>

#include "base/exact_math.h"
#include "model/blocks/convolution.h"
#include "model/blocks/recurrence.h"
#include "model/step.h"

namespace lowbit {
namespace {

/// Under the root of a query's or a key's length.
constexpr float kLengthEpsilon = 1e-6F;

struct DeltaNetTensors {
  TensorName norm{"input_layernorm", "attn_norm"};
  TensorName qkv{"linear_attn.in_proj_qkv", "attn_qkv"};
  TensorName z{"linear_attn.in_proj_z", "attn_gate"};
  TensorName beta{"linear_attn.in_proj_b", "ssm_beta"};
  TensorName alpha{"linear_attn.in_proj_a", "ssm_alpha"};
  TensorName dt_bias{"linear_attn.dt_bias", "ssm_dt.bias"};
  TensorName post_norm{};
};

class DeltaNetBlock final : public Block {
 public:
  DeltaNetBlock(Binder& binder, const DeltaNetTensors& tensors)
      : sizes_(binder.spec().recurrence),
        key_width_(sizes_.key_heads * sizes_.key_size),
        value_width_(sizes_.value_heads * sizes_.value_size),
        channels_(2 * key_width_ + value_width_),
        input_(binder.projections(
            "delta_input", {binder.spec().width},
            {{.name = tensors.qkv, .outputs = channels_, .row_tiling = tiling(sizes_.value_size, 2 * key_width_)},
             {.name = tensors.z, .outputs = value_width_, .row_tiling = tiling(sizes_.value_size)}})),
        beta_and_alpha_(binder.unquantized_projections(
            "delta_rates", {binder.spec().width},
            {{.name = tensors.beta, .outputs = sizes_.value_heads, .row_tiling = tiling(1)},
             {.name = tensors.alpha, .outputs = sizes_.value_heads, .row_tiling = tiling(1)}})),
        convolution_(binder, {"linear_attn.conv1d.weight", "ssm_conv1d.weight"}, {}, channels_,
                     tiling(sizes_.value_size, 2 * key_width_)),
        recurrence_(binder, {"linear_attn.A_log", "ssm_a"}, tensors.dt_bias, Recurrence::Rule::delta, tiling(1)),
        head_norm_{binder.parameter({{"linear_attn.norm.weight", "ssm_norm.weight"}, {sizes_.value_size}})},
        query_scales_(sizes_.key_size, 1 / static_cast<float>(sizes_.key_size)),
        key_scales_(sizes_.key_size, 1 / std::sqrt(static_cast<float>(sizes_.key_size))),
        output_(binder.projections("delta_output", {.width = value_width_, .source = &input_, .can_rescale = false},
                                   {{.name = {"linear_attn.out_proj", "ssm_out"},
                                     .outputs = binder.spec().width,
                                     .column_tiling = tiling(sizes_.value_size)}})) {}

  Matrix run(Step& step, const Matrix& x) const override {
    const Rows rows{.projected = step.scratch(x.rows, channels_),
                    .convolved = step.scratch(x.rows, channels_),
                    .z = step.scratch(x.rows, value_width_),
                    .beta = step.scratch(x.rows, sizes_.value_heads),
                    .alpha = step.scratch(x.rows, sizes_.value_heads),
                    .decays = step.scratch(sizes_.value_heads, x.rows),
                    .rates = step.scratch(sizes_.value_heads, x.rows)};
    step.multiply(input_, x, {rows.projected, rows.z});
    step.multiply(beta_and_alpha_, x, {rows.beta, rows.alpha});
    if (step.is_cut_short()) return {};
    step.pool().for_each(2 * sizes_.key_heads,
                         [&](size_t head, int /*worker*/) { finish_query_or_key(step, rows, head); });
    step.profiler().finish("convolution");
    step.pool().for_each(sizes_.value_heads, [&](size_t head, int /*worker*/) { run_value_head(step, rows, head); });
    step.profiler().finish("recurrence");

    const Matrix gated = step.drop_finished_rows(rows.z);
    if (gated.rows == 0) return {};
    const Matrix update = step.scratch(gated.rows, x.columns);
    step.multiply(output_, gated, {update});
    return update;
  }

 private:
  struct Rows {
    Matrix projected;  ///< [rows, channels]: all the queries, then the keys, then the values.
    Matrix convolved;
    Matrix z;     ///< [rows, value width]. It ends as the gated outputs.
    Matrix beta;  ///< [rows, value heads]
    Matrix alpha;
    Matrix decays;  ///< [value heads, rows]
    Matrix rates;
  };

  HeadTiling tiling(size_t head_size, size_t first = 0) const {
    const bool orders_differ = sizes_.key_heads != 1 && sizes_.key_heads != sizes_.value_heads;
    return {orders_differ ? sizes_.key_heads : 0, sizes_.value_heads, head_size, first};
  }

  /// A vector over its length is its RMS norm over √size. A query is then divided by √size again.
  void finish_query_or_key(const Step& step, const Rows& rows, size_t head) const {
    const size_t size = sizes_.key_size;
    const float* scales = head < sizes_.key_heads ? query_scales_.data() : key_scales_.data();
    convolution_.run(step, rows.projected, head * size, size, rows.convolved);
    for (size_t row = 0; row < step.rows(); ++row) {
      float* values = rows.convolved[row] + head * size;
      step.kernels().activate(Gate::silu, size, values);
      step.kernels().rms_norm(values, scales, size, kLengthEpsilon / static_cast<float>(size), values);
    }
  }

  void run_value_head(const Step& step, const Rows& rows, size_t head) const {
    const size_t size = sizes_.value_size;
    const Matrix values = rows.convolved.column_range(2 * key_width_ + head * size, size);
    convolution_.run(step, rows.projected, 2 * key_width_ + head * size, size, rows.convolved);
    for (size_t row = 0; row < values.rows; ++row) {
      step.kernels().activate(Gate::silu, size, values[row]);
      rows.decays[head][row] = recurrence_.decay(head, recurrence_.step_size(head, rows.alpha[row][head]));
      rows.rates[head][row] = static_cast<float>(exact::sigmoid(rows.beta[row][head]));
    }

    const size_t key_head =
        sizes_.tiles_heads ? head % sizes_.key_heads : head / (sizes_.value_heads / sizes_.key_heads);
    const Matrix queries = rows.convolved.column_range(key_head * sizes_.key_size, sizes_.key_size);
    const Matrix keys = rows.convolved.column_range(key_width_ + key_head * sizes_.key_size, sizes_.key_size);
    recurrence_.run(step, {head, queries, keys, values, values, rows.decays[head], rows.rates[head]});

    for (size_t row = 0; row < values.rows; ++row) {
      step.normalize(values[row], head_norm_, values[row]);
      step.kernels().gate(Gate::silu, values[row], size, rows.z[row] + head * size);
    }
  }

  RecurrenceSpec sizes_;
  size_t key_width_;
  size_t value_width_;
  size_t channels_;
  const Projections& input_;           ///< [channels, width] and [value width, width]
  const Projections& beta_and_alpha_;  ///< Twice [value heads, width]
  Convolution convolution_;
  Recurrence recurrence_;
  Norm head_norm_;  ///< [value size]. Unlike Qwen3.5's other norms, a folder has it as it acts.
  std::vector<float> query_scales_;
  std::vector<float> key_scales_;
  const Projections& output_;  ///< [width, value width]
};

}  // namespace

void add_delta_net(Binder& binder) {
  DeltaNetTensors tensors;
  // Newer files of llama.cpp join the matrices that share an input, and Ollama's name the bias otherwise.
  if (constexpr std::string_view kJoined = "attn_qkv_gate"; binder.has({.gguf = kJoined}))
    tensors.qkv.gguf = tensors.z.gguf = kJoined;
  if (constexpr std::string_view kJoined = "ssm_beta_alpha"; binder.has({.gguf = kJoined}))
    tensors.beta.gguf = tensors.alpha.gguf = kJoined;
  if (binder.has_parameter({.gguf = "ssm_dt"})) tensors.dt_bias.gguf = "ssm_dt";
  binder.add_block<DeltaNetBlock>(tensors);
}

}  // namespace lowbit
