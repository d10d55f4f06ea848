#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/kernel.h"

namespace lowbit {

/// An instruction set that this build has kernels for.
struct Isa {
  std::string_view name;
  bool (*is_supported)();
  const KernelSet* kernels;

  std::span<const MatmulKernel> matmuls() const { return {kernels->matmuls.rows, kernels->matmuls.count}; }
  std::span<const CacheKernels> caches() const { return {kernels->caches.rows, kernels->caches.count}; }
  std::span<const PackedCacheKernels> packed_caches() const {
    return {kernels->packed_caches.rows, kernels->packed_caches.count};
  }
  const RowKernels& rows() const { return kernels->rows; }
};

/// Those of this build, whether or not this CPU can run them, from "portable" to the best.
std::span<const Isa> built_isas();

/// Those that this CPU can run, in the same order.
std::vector<const Isa*> available_isas();

/// An empty name or "auto" gives the best. One that this CPU cannot run is an Error that lists those it can.
const Isa& isa_named(std::string_view name);

}  // namespace lowbit
