// llama_speed MODEL THREADS PROMPT_TOKENS REPLY_TOKENS FLASH_ATTENTION
//
// Prints llama.cpp's seconds for a prefill and for the decode after it, from the second of two passes.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <ggml-cpu.h>
#include <llama.h>

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  const int threads = std::stoi(argv[2]);
  std::vector<llama_token> prompt(std::stoi(argv[3]), 100);
  const int reply_tokens = std::stoi(argv[4]);

  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_model* model = llama_model_load_from_file(argv[1], llama_model_default_params());
  if (model == nullptr) return 1;
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = prompt.size() + reply_tokens;
  settings.n_threads = settings.n_threads_batch = threads;
  settings.flash_attn_type = static_cast<llama_flash_attn_type>(std::stoi(argv[5]));
  llama_context* context = llama_init_from_model(model, settings);
  ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
  llama_attach_threadpool(context, ggml_threadpool_new(&pool), nullptr);

  const auto seconds_for = [&](size_t tokens, int steps) {
    const auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < steps; ++step) {
      if (llama_decode(context, llama_batch_get_one(prompt.data(), static_cast<int>(tokens))) != 0) std::exit(1);
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  for (int pass = 0; pass < 2; ++pass) {
    llama_memory_clear(llama_get_memory(context), false);
    const double prefill = seconds_for(prompt.size(), 1);
    const double decode = seconds_for(1, reply_tokens);
    if (pass == 1) std::printf("%f %f\n", prefill, decode);
  }
}
