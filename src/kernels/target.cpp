#include "kernels/target.h"

#include <string>

#include "base/error.h"
#include "base/names.h"
#include "kernels/isa.h"

namespace lowbit {
namespace {

/// A target without kernels of its own uses the tiles of the instruction set that runs in its place. The "hvx" kernels
/// are in hexagon/. With 128 rows, even one-byte scales fill a whole vector of 128 bytes.
constexpr Target kTargets[] = {{"portable", 8}, {"avx2", 16},   {"avxvnni", 16}, {"avx512", 32}, {"avx512vnni", 32},
                               {"amx", 32},     {"neon", 8},    {"dotprod", 8},  {"i8mm", 8},    {"sme1", 8},
                               {"sme", 8},      {"simd128", 8}, {"relaxed", 8},  {"hvx", 128}};

}  // namespace

std::span<const Target> all_targets() {
  return kTargets;
}

const Target& target_named(std::string_view name) {
  std::string wanted = lower_case(name);
  if (wanted.empty() || wanted == "auto") wanted = isa_named("").name;
  for (const Target& target : kTargets) {
    if (target.name == wanted) return target;
  }
  fail("unknown target '{}'; choose one of {}", name, list_names(kTargets, &Target::name));
}

Layout target_layout(const Target& target, const Encoding& encoding) {
  // A lookup kernel's tile is one vector of bytes high, twice the rows of the others' two vectors of 32-bit lanes.
  const bool by_table = encoding.packing == TritPacking::pairs || encoding.packing == TritPacking::triples;
  return {&encoding, by_table ? 2 * target.tile_rows : target.tile_rows};
}

}  // namespace lowbit
