#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/kernel.h"

namespace lowbit {

/// An instruction set that this build has kernels for.
class Isa {
 public:
  Isa(std::string_view isa_name, bool supported, const KernelSet& kernels);

  /// A later instruction set, which has every kernel of this one but those that `rows` replace. A row replaces the one
  /// of the same name and layout, or else follows them all. One with a new `dot` brings a probe of it.
  Isa extended(std::string_view isa_name, bool supported, Table<MatmulKernel> rows, MultiplyProbe dots = nullptr) const;

  std::span<const MatmulKernel> matmuls() const { return matmuls_; }
  std::span<const CacheKernels> caches() const { return {kernels_->caches.rows, kernels_->caches.count}; }
  std::span<const PackedCacheKernels> packed_caches() const {
    return {kernels_->packed_caches.rows, kernels_->packed_caches.count};
  }
  const RowKernels& rows() const { return kernels_->rows; }
  const Probes& probes() const { return probes_; }

  bool is_supported() const { return obstacle.empty(); }

  std::string_view name;
  std::string_view obstacle;  ///< Why it cannot be used here; empty if it can.

 private:
  const KernelSet* kernels_;
  std::vector<MatmulKernel> matmuls_;
  Probes probes_;
};

/// Those of this build, whether or not this CPU can run them, from "portable" to the best.
std::span<const Isa> built_isas();

/// Those that this CPU can run, in the same order.
std::vector<const Isa*> available_isas();

/// An empty name or "auto" gives the best. One that this CPU cannot run is an Error that lists those it can.
const Isa& isa_named(std::string_view name);

}  // namespace lowbit
