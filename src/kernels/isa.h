#pragma once

#include <string_view>
#include <vector>

namespace lowbit {

struct KernelSet;

/// An instruction set that this build has kernels for.
struct Isa {
  std::string_view name;
  bool (*is_supported)();
  const KernelSet* kernels;
};

/// Those that this CPU can run, from "portable" to the best.
std::vector<const Isa*> available_isas();

/// An empty name or "auto" gives the best. One that this CPU cannot run is an Error that lists those it can.
const Isa& isa_named(std::string_view name);

}  // namespace lowbit
