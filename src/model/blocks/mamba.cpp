#include "model/blocks/mamba.h"

#include "model/blocks/convolution.h"
#include "model/blocks/recurrence.h"
#include "model/step.h"

namespace lowbit {
namespace {

struct MambaNorms {
  TensorName norm{"input_layernorm", "attn_norm"};
  TensorName post_norm{};
};

class MambaBlock final : public Block {
 public:
  MambaBlock(Binder& binder, const MambaNorms& /*norms*/)
      : sizes_(binder.spec().recurrence),
        inner_(sizes_.value_heads * sizes_.value_size),
        channels_(inner_ + 2 * sizes_.key_size),
        input_(binder.projections("mamba_input", {binder.spec().width},
                                  {{{"mamba.in_proj", "ssm_in"}, inner_ + channels_ + sizes_.value_heads}})),
        convolution_(binder, {"mamba.conv1d.weight", "ssm_conv1d.weight"}, {"mamba.conv1d.bias", "ssm_conv1d.bias"},
                     channels_),
        recurrence_(binder, {"mamba.A_log", "ssm_a"}, {"mamba.dt_bias", "ssm_dt.bias"}, Recurrence::Rule::mamba),
        skips_(binder.parameter({{"mamba.D", "ssm_d"}, {sizes_.value_heads, 1}})),
        norm_{binder.parameter({{"mamba.norm.weight", "ssm_norm.weight"}, {1, inner_}})},
        output_(binder.projections("mamba_output", {.width = inner_, .source = &input_, .can_rescale = false},
                                   {{{"mamba.out_proj", "ssm_out"}, binder.spec().width}})) {}

  Matrix run(Step& step, const Matrix& x) const override {
    const Matrix projected = step.scratch(x.rows, inner_ + channels_ + sizes_.value_heads);
    step.multiply(input_, x, {projected});
    if (step.is_cut_short()) return {};
    const Rows rows{.z = projected.column_range(0, inner_),
                    .projected = projected.column_range(inner_, channels_),
                    .dt = projected.column_range(inner_ + channels_, sizes_.value_heads),
                    .convolved = step.scratch(x.rows, channels_),
                    .scanned = step.scratch(x.rows, channels_),
                    .decays = step.scratch(sizes_.value_heads, x.rows),
                    .rates = step.scratch(sizes_.value_heads, x.rows)};
    const auto convolve_b_or_c = [&](size_t which, int /*worker*/) {
      convolve(step, rows, inner_ + which * sizes_.key_size, sizes_.key_size);
    };
    step.pool().for_each(2, convolve_b_or_c, x.rows <= kMostRowsAlone ? 2 : 1);
    step.profiler().finish("convolution");
    step.pool().for_each(sizes_.value_heads, [&](size_t head, int /*worker*/) { run_head(step, rows, head); });
    step.profiler().finish("recurrence");

    const Matrix gated = step.drop_finished_rows(rows.z);
    if (gated.rows == 0) return {};
    step.normalize(gated, norm_, gated);
    const Matrix update = step.scratch(gated.rows, x.columns);
    step.multiply(output_, gated, {update});
    return update;
  }

 private:
  struct Rows {
    Matrix z;          ///< [rows, inner]. It ends as the gated outputs.
    Matrix projected;  ///< [rows, channels]: x, B and C.
    Matrix dt;         ///< [rows, heads]
    Matrix convolved;
    Matrix scanned;  ///< SᵀC, with the stride of `convolved`.
    Matrix decays;   ///< [heads, rows]
    Matrix rates;
  };

  void convolve(const Step& step, const Rows& rows, size_t first, size_t count) const {
    convolution_.run(step, rows.projected, first, count, rows.convolved);
    for (size_t row = 0; row < step.rows(); ++row)
      step.kernels().activate(Gate::silu, count, rows.convolved[row] + first);
  }

  void run_head(const Step& step, const Rows& rows, size_t head) const {
    const size_t size = sizes_.value_size;
    convolve(step, rows, head * size, size);
    for (size_t row = 0; row < step.rows(); ++row) {
      const double step_size = recurrence_.step_size(head, rows.dt[row][head]);
      rows.decays[head][row] = recurrence_.decay(head, step_size);
      rows.rates[head][row] = static_cast<float>(step_size);
    }

    const Matrix x = rows.convolved.column_range(head * size, size);
    const Matrix b = rows.convolved.column_range(inner_, sizes_.key_size);
    const Matrix c = rows.convolved.column_range(inner_ + sizes_.key_size, sizes_.key_size);
    const Matrix y = rows.scanned.column_range(head * size, size);
    recurrence_.run(step, {head, c, b, x, y, rows.decays[head], rows.rates[head]});

    for (size_t row = 0; row < step.rows(); ++row) {
      step.kernels().scale(x[row], skips_[head], size, x[row]);
      step.kernels().add(x[row], size, y[row]);
      step.kernels().gate(Gate::silu, y[row], size, rows.z[row] + head * size);
    }
  }

  RecurrenceSpec sizes_;
  size_t inner_;
  size_t channels_;
  const Projections& input_;  ///< [z, x, B, C and dt, width]
  Convolution convolution_;
  Recurrence recurrence_;
  const Parameter& skips_;     ///< D, [heads]
  Norm norm_;                  ///< [inner]
  const Projections& output_;  ///< [width, inner]
};

}  // namespace

void add_mamba(Binder& binder) {
  binder.add_block<MambaBlock>(MambaNorms());
}

}  // namespace lowbit
