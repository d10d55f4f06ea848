#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "kernels/kernel.h"

namespace lowbit {

/// Settings that the user has fixed, which the autotuner leaves alone.
struct TuningOptions {
  /// Parses "auto", "off", or a list such as "streams=1,prefetch=4096,panel=32768,panel-from=16". Empty text means
  /// $LOWBIT_TUNING. Anything else is an Error.
  static TuningOptions named(std::string_view text);

  /// `access`, with the fixed values in place of its own.
  MemoryAccess overrule(MemoryAccess access) const;

  bool measures = true;
  std::optional<size_t> streams{};
  std::optional<size_t> prefetch_bytes{};
  std::optional<size_t> panel_bytes{};
  /// The token count from which a panel (prefill) kernel replaces a fused (decode) one.
  std::optional<size_t> panel_from{};
  /// Uses only the instruction set's own kernels, not the earlier ones that they replaced.
  bool fixes_isa = false;

  friend bool operator==(const TuningOptions&, const TuningOptions&) = default;
};

}  // namespace lowbit
