// Gives llama.cpp the work of `lowbit bench MODEL -p PROMPT -n STEPS -t 1 -r 1`, with flash attention on and off, and
// prints the rates as JSON. Unlike llama-bench, it spends no emulated time on computing a warm-up.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

#include <ggml-cpu.h>
#include <llama-cpp.h>

namespace {

constexpr int kAborted = 2;

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "error: llama.cpp cannot %s\n", what);
  std::exit(1);
}

class Workload {
 public:
  Workload(llama_model* model, int longest, llama_flash_attn_type attention, ggml_threadpool* pool)
      : vocabulary_(llama_vocab_n_tokens(llama_model_get_vocab(model))) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = longest;
    params.n_threads = params.n_threads_batch = 1;
    params.type_k = params.type_v = GGML_TYPE_F16;
    params.flash_attn_type = attention;
    context_.reset(llama_init_from_model(model, params));
    require(context_ != nullptr, "create a context");
    llama_attach_threadpool(context_.get(), pool, nullptr);
    batch_ = llama_batch_ext_init(context_.get());
  }

  ~Workload() { llama_batch_ext_free(batch_); }

  /// Tokens a second over `steps` batches of `tokens` each, from an empty cache.
  double rate(int steps, int tokens) {
    warm_up(tokens);
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < steps; ++i) require(step(i * tokens, tokens) == 0, "run the model");
    return steps * tokens / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  /// An aborted step leaves its graph and buffers for the next one, which is all that a warm-up does for a count.
  /// llama.cpp logs the abort as an error.
  void warm_up(int tokens) {
    llama_memory_clear(llama_get_memory(context_.get()), false);
    llama_set_abort_callback(context_.get(), [](void*) { return true; }, nullptr);
    require(step(0, tokens) == kAborted, "warm up");
    llama_set_abort_callback(context_.get(), nullptr, nullptr);
    llama_memory_clear(llama_get_memory(context_.get()), false);
  }

  int step(llama_pos first, int tokens) {
    llama_batch_ext_clear(batch_);
    for (llama_pos position = first; position < first + tokens; ++position) {
      const int row = llama_batch_ext_add_token(batch_, 0, static_cast<llama_token>(random_() % vocabulary_));
      llama_batch_ext_set_pos(batch_, row, &position);
    }
    llama_batch_ext_set_output_logits(batch_, tokens - 1, true);
    const int status = llama_process(context_.get(), LLAMA_PROCESS_TYPE_DECODE, batch_);
    llama_synchronize(context_.get());
    return status;
  }

  int vocabulary_;
  llama_context_ptr context_;
  llama_batch_ext* batch_;
  std::mt19937 random_{1};
};

void print_errors_only(ggml_log_level level, const char* text, void*) {
  if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fprintf(stderr, "usage: %s MODEL PROMPT STEPS\n", argv[0]);
    return 2;
  }
  const int prompt = std::stoi(argv[2]);
  const int steps = std::stoi(argv[3]);

  llama_log_set(print_errors_only, nullptr);
  llama_backend_init();
  const llama_model_ptr model(llama_model_load_from_file(argv[1], llama_model_default_params()));
  require(model != nullptr, "load the model");
  ggml_threadpool_params one_thread = ggml_threadpool_params_default(1);
  ggml_threadpool* pool = ggml_threadpool_new(&one_thread);

  const char* separator = "[";
  for (const llama_flash_attn_type attention : {LLAMA_FLASH_ATTN_TYPE_ENABLED, LLAMA_FLASH_ATTN_TYPE_DISABLED}) {
    Workload workload(model.get(), std::max(prompt, steps), attention, pool);
    const double prefill = workload.rate(1, prompt);
    const double decode = workload.rate(steps, 1);
    std::printf(R"(%s{"flash_attention": "%s", "prefill_tps": %.17g, "decode_tps": %.17g})", separator,
                llama_flash_attn_type_name(attention), prefill, decode);
    separator = ", ";
  }
  std::puts("]");
  ggml_threadpool_free(pool);
}
