#include "kernels/isa.h"

#include <string>

#include "base/cpu.h"
#include "base/error.h"
#include "base/names.h"

namespace lowbit {

extern const KernelSet kPortableKernels;
extern const KernelSet kAvx2Kernels;
extern const KernelSet kAvx512Kernels;
extern const KernelSet kAvx512VnniKernels;
extern const KernelSet kDotprodKernels;

std::span<const Isa> built_isas() {
  static constexpr Isa kIsas[] = {
      {"portable", [] { return true; }, &kPortableKernels},
#if defined(__x86_64__)
      {"avx2", [] { return cpu_features().avx2; }, &kAvx2Kernels},
      {"avx512", [] { return cpu_features().avx512; }, &kAvx512Kernels},
      {"avx512vnni", [] { return cpu_features().avx512_vnni; }, &kAvx512VnniKernels},
#elif defined(__aarch64__)
      {"dotprod", [] { return cpu_features().dotprod; }, &kDotprodKernels},
#endif
  };
  return kIsas;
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
