#include "kernels/isa.h"

#include <algorithm>
#include <string>

#include "base/cpu.h"
#include "base/error.h"
#include "base/names.h"

namespace lowbit {

extern const KernelSet kPortableKernels, kAvx2Kernels, kAvx512Kernels, kNeonKernels;
extern const Table<MatmulKernel> kAvx512VnniMatmuls, kDotprodMatmuls, kI8mmMatmuls, kSmeMatmuls, kSme2Matmuls;
bool sme_multiplies_correctly();

namespace {

std::vector<Isa> list_isas() {
  [[maybe_unused]] const CpuFeatures& cpu = cpu_features();
  std::vector<Isa> isas{{"portable", true, kPortableKernels}};
  [[maybe_unused]] const auto extend = [&](std::string_view name, bool supported, Table<MatmulKernel> rows) {
    isas.push_back(isas.back().extended(name, supported, rows));
  };
#if defined(__x86_64__)
  isas.emplace_back("avx2", cpu.avx2, kAvx2Kernels);
  isas.emplace_back("avx512", cpu.avx512, kAvx512Kernels);
  extend("avx512vnni", cpu.avx512_vnni, kAvx512VnniMatmuls);
#elif defined(__aarch64__)
  isas.emplace_back("neon", true, kNeonKernels);
  extend("dotprod", cpu.dotprod, kDotprodMatmuls);
  extend("i8mm", cpu.i8mm, kI8mmMatmuls);
#if defined(LOWBIT_SME)
  extend("sme", cpu.sme && isas.back().is_supported() && sme_multiplies_correctly(), kSmeMatmuls);
  if (cpu.sme2) isas.back() = isas.back().extended("sme", true, kSme2Matmuls);
#endif
#endif
  return isas;
}

}  // namespace

Isa::Isa(std::string_view isa_name, bool supported, const KernelSet& kernels)
    : name(isa_name),
      supported_(supported),
      kernels_(&kernels),
      matmuls_(kernels.matmuls.rows, kernels.matmuls.rows + kernels.matmuls.count) {}

Isa Isa::extended(std::string_view isa_name, bool supported, Table<MatmulKernel> rows) const {
  Isa later = *this;
  later.name = isa_name;
  later.supported_ = supported_ && supported;
  for (const MatmulKernel& row : std::span(rows.rows, rows.count)) {
    const auto replaced = std::ranges::find_if(later.matmuls_, [&](const MatmulKernel& earlier) {
      return earlier.layout == row.layout && std::string_view(earlier.name) == row.name;
    });
    (replaced != later.matmuls_.end() ? *replaced : later.matmuls_.emplace_back()) = row;
  }
  return later;
}

std::span<const Isa> built_isas() {
  static const std::vector<Isa> isas = list_isas();
  return isas;
}

std::vector<const Isa*> available_isas() {
  std::vector<const Isa*> available;
  for (const Isa& isa : built_isas()) {
    if (isa.is_supported()) available.push_back(&isa);
  }
  return available;
}

const Isa& isa_named(std::string_view name) {
  const std::vector<const Isa*> available = available_isas();
  const std::string wanted = lower_case(name);
  if (wanted.empty() || wanted == "auto") return *available.back();
  for (const Isa* isa : available) {
    if (isa->name == wanted) return *isa;
  }
  fail("this CPU cannot run the instruction set '{}'; choose one of {}", name, list_names(available, &Isa::name));
}

}  // namespace lowbit
