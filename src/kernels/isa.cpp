#include "kernels/isa.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/names.h"
#include "kernels/spot_check.h"
#include "os/cpu.h"

namespace lowbit {

extern const KernelSet kPortableKernels, kAvx2Kernels, kAvx512Kernels, kNeonKernels, kSimd128Kernels, kRelaxedKernels;
extern const KernelAdditions kAvxVnniKernels, kAvx512VnniKernels, kAmxKernels;
extern const KernelAdditions kDotprodKernels, kI8mmKernels, kSmeKernels, kSme2Kernels;
bool sme_multiplies_correctly();
bool relaxed_madd_is_fused();

namespace {

constexpr std::string_view kNotOnThisCpu = "this CPU cannot run it";
[[maybe_unused]] constexpr std::string_view kComputesWrongly = "this CPU or emulator computes it wrongly";

#if defined(LOWBIT_PORTABLE_ONLY)
#elif defined(__x86_64__)
Isa with_amx(const Isa& avx512vnni) {
  Isa amx = avx512vnni.extended("amx", os::cpu_features().amx, kAmxKernels);
  if (amx.is_supported() && !os::request_amx()) amx.obstacle = "the operating system does not permit it";
  if (amx.is_supported() && !panels_agree(amx, avx512vnni)) amx.obstacle = kComputesWrongly;
  return amx;
}
#elif defined(__aarch64__)
/// `sme1` uses only SME, and `sme` adds the SME2 kernels if the CPU supports them.
void add_sme(const Isa& i8mm, std::vector<Isa>& isas) {
#if defined(LOWBIT_SME)
  Isa plain = i8mm.extended("sme1", os::cpu_features().sme, kSmeKernels);
  if (plain.is_supported() && !sme_multiplies_correctly()) plain.obstacle = kComputesWrongly;
  const KernelAdditions later = os::cpu_features().sme2 ? kSme2Kernels : KernelAdditions{};
#else
  Isa plain = i8mm.extended("sme1", true, {});
  plain.obstacle = "this program was built without it, which takes clang 19 or later";
  const KernelAdditions later{};
#endif
  isas.insert(isas.end(), {plain, plain.extended("sme", true, later)});
}
#endif

std::vector<Isa> list_isas() {
  [[maybe_unused]] const os::CpuFeatures& cpu = os::cpu_features();
  std::vector<Isa> isas{{"portable", true, kPortableKernels}};
#if defined(LOWBIT_PORTABLE_ONLY)
#elif defined(__x86_64__)
  const Isa avx2("avx2", cpu.avx2, kAvx2Kernels);
  const Isa avx512("avx512", cpu.avx512, kAvx512Kernels);
  const Isa avxvnni = avx2.extended("avxvnni", cpu.avx_vnni, kAvxVnniKernels);
  const Isa avx512vnni = avx512.extended("avx512vnni", cpu.avx512_vnni, kAvx512VnniKernels);
  isas.insert(isas.end(), {avx2, avxvnni, avx512, avx512vnni, with_amx(avx512vnni)});
#elif defined(__aarch64__)
  const Isa neon("neon", true, kNeonKernels);
  const Isa dotprod = neon.extended("dotprod", cpu.dotprod, kDotprodKernels);
  const Isa i8mm = dotprod.extended("i8mm", cpu.i8mm, kI8mmKernels);
  isas.insert(isas.end(), {neon, dotprod, i8mm});
  add_sme(i8mm, isas);
#elif defined(__wasm__)
  isas.emplace_back("simd128", true, kSimd128Kernels);
#if !defined(LOWBIT_WITHOUT_RELAXED_SIMD)
  Isa& relaxed = isas.emplace_back("relaxed", true, kRelaxedKernels);
  if (!relaxed_madd_is_fused()) relaxed.obstacle = "this engine does not fuse its multiply-adds";
#endif
#endif
  return isas;
}

}  // namespace

Isa::Isa(const char* isa_name, bool supported, const KernelSet& kernels)
    : name(isa_name),
      obstacle(supported ? "" : kNotOnThisCpu),
      kernels_(&kernels),
      matmuls_(kernels.matmuls.rows, kernels.matmuls.rows + kernels.matmuls.count),
      caches_(kernels.caches.rows, kernels.caches.rows + kernels.caches.count),
      probes_(kernels.probes) {
  for (MatmulKernel& row : matmuls_) row.isa = isa_name;
}

Isa Isa::extended(const char* isa_name, bool supported, const KernelAdditions& additions) const {
  Isa later = *this;
  later.name = isa_name;
  if (!supported) later.obstacle = kNotOnThisCpu;
  if (additions.integer_probe != nullptr) later.probes_.integers = additions.integer_probe;
  if (additions.weigh_integer_values != nullptr) {
    std::ranges::find(later.caches_, std::string_view("q8_0"), &CacheKernels::format)->weigh =
        additions.weigh_integer_values;
  }
  for (MatmulKernel row : std::span(additions.matmuls.rows, additions.matmuls.count)) {
    row.isa = isa_name;
    const auto replaced = std::ranges::find_if(later.matmuls_, [&](const MatmulKernel& earlier) {
      return earlier.layout == row.layout && std::string_view(earlier.name) == row.name;
    });
    if (replaced != later.matmuls_.end() && additions.has_rivals) later.rivals_.push_back(*replaced);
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

bool names_an_isa(std::string_view name) {
  return !name.empty() && lower_case(name) != "auto";
}

const Isa& isa_named(std::string_view name) {
  const std::vector<const Isa*> available = available_isas();
  const std::string wanted = lower_case(name);
  if (!names_an_isa(name)) return *available.back();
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
