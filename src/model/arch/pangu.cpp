#include "model/family.h"

namespace lowbit::arch {

/// openPangu-Embedded: Llama with a bias on every attention projection.
extern constexpr Family kPangu{
    .name = "pangu-embedded",
    .model_types = {"PanguEmbedded"},
    .classes = {"PanguEmbeddedForCausalLM"},
    .gguf_architectures = {"pangu-embedded"},
};

}  // namespace lowbit::arch
