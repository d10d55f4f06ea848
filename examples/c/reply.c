/* Streams a model's likeliest reply: reply MODEL '[{"role": "user", "content": "Hello"}]' */
#include <stdio.h>

#include <lowbit.h>

static int32_t print_text(void* user, const char* text, size_t length) {
  FILE* output = user;
  return fwrite(text, 1, length, output) != length || fflush(output) != 0;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL '[{\"role\": \"user\", \"content\": \"Hello\"}]'\n", argv[0]);
    return 2;
  }
  lowbit_model* model = NULL;
  lowbit_session* session = NULL;
  lowbit_token* prompt = NULL;
  size_t count = 0;
  lowbit_sampling sampling = {.size = sizeof sampling};
  const lowbit_generate_options options = {
      .size = sizeof options, .sampling = &sampling, .max_tokens = 64, .on_text = print_text, .user = stdout};

  lowbit_status status = lowbit_model_load(argv[1], NULL, &model);
  if (status == LOWBIT_OK) status = lowbit_session_create(model, NULL, &session);
  if (status == LOWBIT_OK) status = lowbit_apply_template(model, argv[2], NULL, &prompt, &count);
  if (status == LOWBIT_OK) status = lowbit_model_sampling(model, &sampling);
  sampling.temperature = 0;
  if (status == LOWBIT_OK) status = lowbit_generate(session, prompt, count, &options, NULL);
  if (status == LOWBIT_OK) {
    putchar('\n');
  } else {
    fprintf(stderr, "error: %s\n", lowbit_last_error());
  }

  lowbit_free(prompt);
  lowbit_session_free(session);
  lowbit_model_free(model);
  return status != LOWBIT_OK;
}
