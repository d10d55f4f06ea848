#include "kernels/isa.h"

#include <algorithm>
#include <string>

#include "base/cpu.h"
#include "base/error.h"
#include "base/names.h"
#include "kernels/spot_check.h"

namespace lowbit {

extern const KernelSet kPortableKernels, kAvx2Kernels, kAvx512Kernels, kNeonKernels;
extern const Table<MatmulKernel> kAvxVnniMatmuls, kAvx512VnniMatmuls, kAmxMatmuls;
extern const Table<MatmulKernel> kDotprodMatmuls, kI8mmMatmuls, kSmeMatmuls, kSme2Matmuls;
extern const MultiplyProbe kAvxVnniProbe, kAvx512VnniProbe, kDotprodProbe;
bool sme_multiplies_correctly();

namespace {

constexpr std::string_view kNotOnThisCpu = "this CPU cannot run it";
[[maybe_unused]] constexpr std::string_view kComputesWrongly = "this CPU or emulator computes it wrongly";

#if defined(LOWBIT_PORTABLE_ONLY)
#elif defined(__x86_64__)
Isa with_amx(const Isa& avx512vnni) {
  Isa amx = avx512vnni.extended("amx", cpu_features().amx, kAmxMatmuls);
  if (amx.is_supported() && !request_amx()) amx.obstacle = "the operating system does not permit it";
  if (amx.is_supported() && !panels_agree(amx, avx512vnni)) amx.obstacle = kComputesWrongly;
  return amx;
}
#elif defined(__aarch64__)
/// `sme1` keeps to plain SME, and `sme` adds what the CPU has of SME2.
void add_sme(const Isa& i8mm, std::vector<Isa>& isas) {
#if defined(LOWBIT_SME)
  Isa plain = i8mm.extended("sme1", cpu_features().sme, kSmeMatmuls);
  if (plain.is_supported() && !sme_multiplies_correctly()) plain.obstacle = kComputesWrongly;
  const Table<MatmulKernel> later = cpu_features().sme2 ? kSme2Matmuls : Table<MatmulKernel>{};
#else
  Isa plain = i8mm.extended("sme1", true, {});
  plain.obstacle = "this program was built without it, which takes clang 19 or later";
  const Table<MatmulKernel> later{};
#endif
  isas.insert(isas.end(), {plain, plain.extended("sme", true, later)});
}
#endif

std::vector<Isa> list_isas() {
  [[maybe_unused]] const CpuFeatures& cpu = cpu_features();
  std::vector<Isa> isas{{"portable", true, kPortableKernels}};
#if defined(LOWBIT_PORTABLE_ONLY)
#elif defined(__x86_64__)
  const Isa avx2("avx2", cpu.avx2, kAvx2Kernels);
  const Isa avx512("avx512", cpu.avx512, kAvx512Kernels);
  const Isa avxvnni = avx2.extended("avxvnni", cpu.avx_vnni, kAvxVnniMatmuls, kAvxVnniProbe);
  const Isa avx512vnni = avx512.extended("avx512vnni", cpu.avx512_vnni, kAvx512VnniMatmuls, kAvx512VnniProbe);
  isas.insert(isas.end(), {avx2, avxvnni, avx512, avx512vnni, with_amx(avx512vnni)});
#elif defined(__aarch64__)
  const Isa neon("neon", true, kNeonKernels);
  const Isa dotprod = neon.extended("dotprod", cpu.dotprod, kDotprodMatmuls, kDotprodProbe);
  const Isa i8mm = dotprod.extended("i8mm", cpu.i8mm, kI8mmMatmuls);
  isas.insert(isas.end(), {neon, dotprod, i8mm});
  add_sme(i8mm, isas);
#endif
  return isas;
}

}  // namespace

Isa::Isa(std::string_view isa_name, bool supported, const KernelSet& kernels)
    : name(isa_name),
      obstacle(supported ? "" : kNotOnThisCpu),
      kernels_(&kernels),
      matmuls_(kernels.matmuls.rows, kernels.matmuls.rows + kernels.matmuls.count),
      probes_(kernels.probes) {}

Isa Isa::extended(std::string_view isa_name, bool supported, Table<MatmulKernel> rows, MultiplyProbe dots) const {
  Isa later = *this;
  later.name = isa_name;
  if (!supported) later.obstacle = kNotOnThisCpu;
  if (dots != nullptr) later.probes_.integers = dots;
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
  const std::string choices = list_names(available, &Isa::name);
  const auto built = std::ranges::find(built_isas(), wanted, &Isa::name);
  if (built != built_isas().end() && built->obstacle != kNotOnThisCpu) {
    fail("cannot use the instruction set '{}': {}; choose one of {}", name, built->obstacle, choices);
  }
  fail("this CPU cannot run the instruction set '{}'; choose one of {}", name, choices);
}

}  // namespace lowbit
