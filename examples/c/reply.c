/* Streams a model's likeliest reply: reply MODEL "Why is the sky blue?" */
#include <lowbit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int32_t print_text(void* user, const char* text, size_t length) {
  FILE* output = user;
  return fwrite(text, 1, length, output) != length || fflush(output) != 0;
}

/* A chat of one message, for free(). A larger program would use its JSON library. */
static char* as_messages(const char* question) {
  char* json = malloc(6 * strlen(question) + 64);
  if (json == NULL) return NULL;
  char* end = json + sprintf(json, "[{\"role\": \"user\", \"content\": \"");
  for (const unsigned char* c = (const unsigned char*)question; *c != 0; ++c) {
    end += sprintf(end, *c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
  }
  sprintf(end, "\"}]");
  return json;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL QUESTION\n", argv[0]);
    return 2;
  }
  char* messages = as_messages(argv[2]);
  lowbit_model* model = NULL;
  lowbit_session* session = NULL;
  lowbit_token* prompt = NULL;
  size_t count = 0;
  lowbit_sampling sampling = {.size = sizeof sampling};
  const lowbit_generate_options options = {
      .size = sizeof options, .sampling = &sampling, .max_tokens = 64, .on_text = print_text, .user = stdout};

  lowbit_status status = lowbit_model_load(argv[1], NULL, &model);
  if (status == LOWBIT_OK) status = lowbit_session_create(model, NULL, &session);
  if (status == LOWBIT_OK) status = lowbit_apply_template(model, messages, NULL, &prompt, &count);
  if (status == LOWBIT_OK) status = lowbit_model_sampling(model, &sampling);
  sampling.temperature = 0;
  if (status == LOWBIT_OK) status = lowbit_generate(session, prompt, count, &options, NULL);
  if (status == LOWBIT_OK) {
    putchar('\n');
  } else {
    fprintf(stderr, "error: %s\n", lowbit_last_error());
  }

  free(messages);
  lowbit_free(prompt);
  lowbit_session_free(session);
  lowbit_model_free(model);
  return status != LOWBIT_OK;
}
