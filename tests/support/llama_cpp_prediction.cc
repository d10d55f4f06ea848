// What tests/programs/prediction_logits.cpp writes, with the same arguments, from llama.cpp's own MTP graph.

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "llama.h"

namespace {

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "llama.cpp failed to %s\n", what);
  std::exit(1);
}

llama_context* open_context(llama_model* model, llama_context_type type) {
  llama_context_params options = llama_context_default_params();
  options.ctx_type = type;
  options.n_ctx = 256;
  options.n_threads = options.n_threads_batch = 1;
  options.type_k = options.type_v = GGML_TYPE_F32;
  options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  llama_context* context = llama_init_from_model(model, options);
  require(context != nullptr, "make a context");
  llama_set_embeddings_nextn(context, true, true);
  return context;
}

/// Computes one row, and returns its hidden state. `hidden` is empty for the model's own graph.
std::vector<float> compute(llama_context* context, llama_pos position, llama_token token,
                           const std::vector<float>& hidden) {
  llama_batch_ext* batch = llama_batch_ext_init(context);
  const int32_t row = llama_batch_ext_add_token(batch, 0, token);
  const llama_pos axes[] = {position, position, position, 0};
  require(llama_batch_ext_set_pos(batch, row, axes) && llama_batch_ext_set_output_logits(batch, row, true),
          "add a row");
  if (!hidden.empty())
    require(llama_batch_ext_set_embd_state(batch, row, {hidden.data(), 1, hidden.size()}), "take a hidden state");
  require(llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0, "decode");
  llama_batch_ext_free(batch);
  const float* state = llama_get_embeddings_nextn_ith(context, 0);
  return {state, state + llama_model_n_embd(llama_get_model(context))};
}

}  // namespace

int main(int count, char** arguments) {
  llama_backend_init();
  llama_model_params options = llama_model_default_params();
  options.load_mtp = true;
  llama_model* model = llama_model_load_from_file(arguments[1], options);
  require(model != nullptr, "load the model");
  llama_context* target = open_context(model, LLAMA_CONTEXT_TYPE_DEFAULT);
  llama_context* layer = open_context(model, LLAMA_CONTEXT_TYPE_MTP);

  std::FILE* output = std::fopen(arguments[2], "wb");
  const auto write_logits = [&] {
    std::fwrite(llama_get_logits_ith(layer, 0), sizeof(float), llama_vocab_n_tokens(llama_model_get_vocab(model)),
                output);
  };
  const auto token = [&](int position) { return std::stoi(arguments[4 + position]); };
  for (int position = 1; position + 1 < count - 4; ++position) {
    const std::vector<float> before = compute(target, position - 1, token(position - 1), {});
    const std::vector<float> predicted = compute(layer, position - 1, token(position), before);
    if (position < std::stoi(arguments[3])) continue;
    write_logits();
    compute(layer, position, token(position + 1), predicted);
    write_logits();
    require(llama_memory_seq_rm(llama_get_memory(layer), 0, position, -1), "take back a row");
  }
  return std::fclose(output);
}
