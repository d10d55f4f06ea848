#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/kernel.h"

namespace lowbit {

/// An instruction set that this build has kernels for.
class Isa {
 public:
  Isa(const char* isa_name, bool supported, const KernelSet& kernels);

  /// An extension of this instruction set, with all its kernels but those that `additions` replaces. A new kernel
  /// replaces the one of the same name and layout, or else is appended.
  Isa extended(const char* isa_name, bool supported, const KernelAdditions& additions) const;

  std::span<const MatmulKernel> matmuls() const { return matmuls_; }
  /// Kernels that an extension replaced, but that may be faster on some CPUs.
  std::span<const MatmulKernel> rivals() const { return rivals_; }
  std::span<const CacheKernels> caches() const { return caches_; }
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
  std::vector<MatmulKernel> rivals_;
  std::vector<CacheKernels> caches_;
  Probes probes_;
};

/// The instruction sets of this build, whether or not this CPU can run them, from "portable" to the best.
std::span<const Isa> built_isas();

/// The instruction sets that this CPU can run, from "portable" to the best.
std::vector<const Isa*> available_isas();

/// False for an empty name and for "auto".
bool names_an_isa(std::string_view name);

/// An empty name or "auto" gives the best. One that this CPU cannot run is an Error that lists those it can.
const Isa& isa_named(std::string_view name);

}  // namespace lowbit
