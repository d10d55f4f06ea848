#include <mutex>
#include <string>
#include <vector>

#include "capi/boundary.h"
#include "capi/float_rows.h"
#include "model/load/format_policy.h"
#include "ops/multiplier.h"
#include "ops/thread_tuner.h"

namespace lowbit::capi {
namespace {

/// Bounds the copy of the activations.
constexpr size_t kMatmulBatch = 3 * kTokensInWholeBlocks;

/// One Linear outside any model, with threads of its own.
class BareMatrix {
 public:
  BareMatrix(const Format& format, std::span<const float> weights, size_t inputs, const lowbit_matrix_options& options)
      : isa_(isa_named(text_or_empty(options.isa))),
        pool_(thread_count(options.threads)),
        multiplier_(isa_, pool_, &autotuner_),
        thread_tuner_(pool_, &autotuner_, weights.size_bytes()) {
    if (!format.fits(inputs)) {
      fail("rows of {} weights are not whole blocks of {}, which hold {}; pad them with zeros", inputs, format.name,
           format.block_values);
    }
    const FormatPolicy policy({.activations = text_or_empty(options.activations)}, false);
    PackedMatrix matrix{&format, layout_for(isa_, policy.encoding_for(format)), weights.size() / inputs, inputs};
    tiles_ = Buffer(matrix.bytes());
    matrix.tiles = tiles_.data();
    linear_ = Linear(matrix, {}, isa_, policy.input_for(FormatPolicy::Role::layer, std::nullopt));
    pack(weights);
    names_ = {std::string(format.name), to_string(linear_.input()), std::string(isa_.name)};
  }

  const PackedMatrix& weights() const { return linear_.weights(); }

  void multiply(const float* x, size_t rows, float* y) {
    const size_t inputs = weights().inputs;
    const size_t outputs = weights().outputs;
    const Matrix results{array_of(y, rows, outputs, "y").data(), rows, outputs, outputs};
    largest_of_finite(array_of(x, rows, inputs, "x"), inputs, "x");
    const std::scoped_lock lock(mutex_);
    for (size_t first = 0; first < rows; first += kMatmulBatch) {
      // Kernels want their rows on cache lines.
      const Matrix batch = matrix_in(activations_, std::min(kMatmulBatch, rows - first), inputs);
      for (size_t row = 0; row < batch.rows; ++row) std::copy_n(x + (first + row) * inputs, inputs, batch[row]);
      thread_tuner_.run_step(
          batch.rows, [&] { multiplier_.multiply({{&linear_, 1}, batch, results.row_range(first, batch.rows)}); });
    }
  }

  lowbit_matrix_info info() const {
    return {.size = sizeof(lowbit_matrix_info),
            .format = names_.format.c_str(),
            .activations = names_.activations.c_str(),
            .isa = names_.isa.c_str(),
            .outputs = weights().outputs,
            .inputs = weights().inputs,
            .bytes = weights().bytes()};
  }

 private:
  void pack(std::span<const float> values) {
    const PackedMatrix& matrix = weights();
    const Rounding rounding = Rounding::of_tensor(*matrix.format, largest_of_finite(values, matrix.inputs, "weights"));
    pool_.for_each(matrix.strips(), [&](size_t strip, int /*worker*/) {
      std::vector<std::byte> blocks(matrix.format->bytes_for(matrix.inputs));
      const size_t first = strip * matrix.layout.tile_rows;
      for (size_t row = first; row < std::min(first + matrix.layout.tile_rows, matrix.outputs); ++row) {
        rounding.encode(&values[row * matrix.inputs], matrix.inputs, blocks.data());
        if (pack_row(matrix, row, blocks.data(), tiles_.data())) continue;
        fail("row {} of the weights is too large for the scales of {}", row, matrix.format->name);
      }
    });
  }

  const Isa& isa_;
  ThreadPool pool_;
  Autotuner autotuner_{TuningOptions::named("")};
  Multiplier multiplier_;
  ThreadTuner thread_tuner_;
  Buffer tiles_;
  Buffer activations_;
  Linear linear_;
  std::mutex mutex_;
  struct {
    std::string format, activations, isa;
  } names_;
};

}  // namespace
}  // namespace lowbit::capi

using namespace lowbit::capi;

struct lowbit_matrix {
  BareMatrix bare;
};

lowbit_status lowbit_matrix_pack(const char* format, const float* weights, size_t outputs, size_t inputs,
                                 const lowbit_matrix_options* options, lowbit_matrix** matrix) {
  return guarded([&] {
    lowbit_matrix*& result = cleared(matrix, "matrix");
    const auto values = array_of(weights, outputs, inputs, "weights");
    if (values.empty()) refuse_argument("a matrix of {} by {} has no weights", outputs, inputs);
    result = new lowbit_matrix{BareMatrix(lowbit::weight_format_named(required(format, "format")), values, inputs,
                                          read_struct(options, "options"))};
  });
}

void lowbit_matrix_free(lowbit_matrix* matrix) {
  delete matrix;
}

lowbit_status lowbit_matrix_describe(const lowbit_matrix* matrix, lowbit_matrix_info* info) {
  return guarded([&] { write_struct(required(matrix, "matrix")->bare.info(), info, "info"); });
}

lowbit_status lowbit_matmul(lowbit_matrix* matrix, const float* x, size_t rows, float* y) {
  return guarded([&] { required(matrix, "matrix")->bare.multiply(x, rows, y); });
}

lowbit_status lowbit_matrix_unpack(const lowbit_matrix* matrix, float* weights) {
  return guarded([&] {
    const lowbit::PackedMatrix& packed = required(matrix, "matrix")->bare.weights();
    required(weights, "weights");
    for (size_t row = 0; row < packed.outputs; ++row) packed.decode_row(row, weights + row * packed.inputs);
  });
}
