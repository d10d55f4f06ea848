/* lowbit: language models with 1 to 8 bit weights, on the CPU. docs/library.md is the manual.
 *
 * - A function that can fail returns a status, and lowbit_last_error() says why. None throws, aborts or prints.
 * - Text is UTF-8. Arguments are not kept after a call, except a notice callback and its `user`.
 * - Every struct starts with its own size, so that later releases can add members. Zero the rest for the defaults:
 *   `lowbit_load_options options = {.size = sizeof options};`. Null in place of options means the defaults too.
 * - Callbacks run on the calling thread, and must return normally.
 * - Handles may be freed in any order, and freeing null does nothing. Do not free one that a call is still using. */
#ifndef LOWBIT_H
#define LOWBIT_H

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define LOWBIT_API __attribute__((visibility("default")))
#else
#define LOWBIT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Statuses */

typedef int32_t lowbit_status;
enum {
  LOWBIT_OK = 0,
  LOWBIT_BAD_ARGUMENT = 1, /* A null pointer, a struct's size, or a number out of its range. */
  LOWBIT_BAD_INPUT = 2,    /* A file, name, text or token that cannot be used. */
  LOWBIT_BUSY = 3,         /* Another call is using the session. */
  LOWBIT_CANCELLED = 4,
  LOWBIT_OUT_OF_MEMORY = 5,
  LOWBIT_INTERNAL_ERROR = 6
};

/* Such as "0.1.0". */
LOWBIT_API const char* lowbit_version(void);
/* One line on this thread's latest failure, valid until its next. Never null. */
LOWBIT_API const char* lowbit_last_error(void);
/* For the arrays that lowbit_tokenize, lowbit_detokenize, lowbit_apply_template and lowbit_session_tokens give. */
LOWBIT_API void lowbit_free(void* array);

/* Cancelling. Once requested, a lowbit_cancel stops every call that has it or is given it later. */

typedef struct lowbit_cancel lowbit_cancel;

LOWBIT_API lowbit_status lowbit_cancel_create(lowbit_cancel** cancel);
/* Safe from any thread, and from a signal handler. */
LOWBIT_API void lowbit_cancel_request(lowbit_cancel* cancel);
LOWBIT_API void lowbit_cancel_free(lowbit_cancel* cancel);

/* Models. One is immutable, and any number of threads and sessions may share it. */

typedef struct lowbit_model lowbit_model;
typedef int32_t lowbit_token;

/* Tells of a choice made on the user's behalf, such as a lossy default. */
typedef void (*lowbit_notice_callback)(void* user, const char* message);
/* Bytes done of a download, or of packing. */
typedef void (*lowbit_progress_callback)(void* user, const char* task, uint64_t done, uint64_t total);

typedef struct lowbit_load_options {
  size_t size;
  const char* weights; /* These four are the program's flags of the same names. */
  const char* head;
  const char* activations;
  const char* isa;
  size_t threads;                   /* For loading, and the default of its sessions. 0 is one per core. */
  lowbit_notice_callback on_notice; /* Both are called during the load only. */
  lowbit_progress_callback on_progress;
  void* user;
  const lowbit_cancel* cancel; /* Heeded whenever there is progress to tell. */
} lowbit_load_options;

/* `name` is a GGUF or packed file, a Hugging Face folder, or owner/name[:file or tag] on the hub. */
LOWBIT_API lowbit_status lowbit_model_load(const char* name, const lowbit_load_options* options, lowbit_model** model);
/* A packed or GGUF file inside another, such as an app's asset. The descriptor may be closed afterwards. */
LOWBIT_API lowbit_status lowbit_model_load_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                                      const lowbit_load_options* options, lowbit_model** model);
LOWBIT_API void lowbit_model_free(lowbit_model* model);

typedef struct lowbit_model_info {
  size_t size;
  const char* family; /* Both texts live as long as the model. */
  const char* isa;
  size_t vocabulary; /* The length of a row of logits. */
  size_t trained_context;
  size_t default_context;
  size_t layers;
  size_t width;
  size_t weight_bytes;
  int32_t has_chat_template;
  int32_t can_switch_thinking;
  int32_t can_show_tools;
} lowbit_model_info;

LOWBIT_API lowbit_status lowbit_model_describe(const lowbit_model* model, lowbit_model_info* info);

/* Text */

enum {
  LOWBIT_ADD_SPECIAL = 1,  /* Add what the model expects around a text, such as a beginning-of-text token. */
  LOWBIT_PARSE_SPECIAL = 2 /* Special tokens in the text become those tokens. `lowbit run --raw` does both. */
};

LOWBIT_API lowbit_status lowbit_tokenize(const lowbit_model* model, const char* text, size_t length, uint32_t flags,
                                         lowbit_token** tokens, size_t* count);
/* A zero follows the text's `length` bytes. Its ends may be parts of characters, if the tokens' are. */
LOWBIT_API lowbit_status lowbit_detokenize(const lowbit_model* model, const lowbit_token* tokens, size_t count,
                                           char** text, size_t* length);

enum { LOWBIT_THINK_DEFAULT = 0, LOWBIT_THINK_ON = 1, LOWBIT_THINK_OFF = 2 };

typedef struct lowbit_template_options {
  size_t size;
  const char* tools_json; /* An array in OpenAI's form. */
  int32_t think;
  int32_t omit_generation_prompt; /* Do not open the assistant's turn. */
} lowbit_template_options;

/* `messages_json` is an array of {"role", "content"}. Special tokens typed inside messages and tools stay text. */
LOWBIT_API lowbit_status lowbit_apply_template(const lowbit_model* model, const char* messages_json,
                                               const lowbit_template_options* options, lowbit_token** tokens,
                                               size_t* count);

/* Sessions. One has threads and a KV cache, and serves one call at a time. Each call is given a whole sequence and
 * computes what the cache lacks of it, so what came before changes only the time that it takes. */

typedef struct lowbit_session lowbit_session;

typedef struct lowbit_session_options {
  size_t size;
  size_t context; /* The most tokens in a sequence. */
  size_t batch;   /* The most tokens computed at once, and between two looks at a lowbit_cancel. */
  size_t threads;
  const char* kv;                   /* A format, or "KEYS,VALUES". The default is f16. */
  lowbit_notice_callback on_notice; /* Called during any call on the session. */
  void* user;
  const char* queries;             /* A format for attention's queries. By default they follow the keys. */
  const char* speculation;         /* "auto", the default, or "none", "ngram" or "draft". It never changes a reply. */
  const lowbit_model* draft_model; /* A smaller model with the same vocabulary. It may be freed before the session. */
  size_t draft_max;                /* The most draft tokens in a step. The default, and the limit, is 15. */
} lowbit_session_options;

LOWBIT_API lowbit_status lowbit_session_create(const lowbit_model* model, const lowbit_session_options* options,
                                               lowbit_session** session);
LOWBIT_API void lowbit_session_free(lowbit_session* session);

typedef struct lowbit_session_info {
  size_t size;
  size_t context;
  size_t tokens;        /* How many lowbit_session_tokens gives. */
  size_t cached_tokens; /* Those of them that need no computing. */
  size_t kv_bytes;
} lowbit_session_info;

LOWBIT_API lowbit_status lowbit_session_describe(lowbit_session* session, lowbit_session_info* info);
/* The latest sequence: after lowbit_generate, its prompt and then its reply. */
LOWBIT_API lowbit_status lowbit_session_tokens(lowbit_session* session, lowbit_token** tokens, size_t* count);
/* Gives the cache, the scratch memory and the threads back to the system. The tokens stay. */
LOWBIT_API lowbit_status lowbit_session_trim(lowbit_session* session);
/* Writes the tokens and the cache. The file appears whole or not at all. */
LOWBIT_API lowbit_status lowbit_session_save(lowbit_session* session, const char* path);
/* Replaces both. A damaged file, or one of another model, is refused and leaves the session as it was. */
LOWBIT_API lowbit_status lowbit_session_restore(lowbit_session* session, const char* path);

/* Generating */

#define LOWBIT_RANDOM_SEED UINT64_MAX

/* Zeros are no defaults here: fill it with lowbit_model_sampling, and then change what you want. */
typedef struct lowbit_sampling {
  size_t size;
  double temperature; /* 0 takes the likeliest token. */
  size_t top_k;       /* 0 keeps all. */
  double top_p;
  double min_p;
  double repeat_penalty;
  double presence_penalty;
  double frequency_penalty;
  size_t penalty_window; /* How many recent tokens the penalties see. */
  uint64_t seed;
} lowbit_sampling;

/* What the model's own files ask for, with a random seed. */
LOWBIT_API lowbit_status lowbit_model_sampling(const lowbit_model* model, lowbit_sampling* sampling);

/* Gets whole characters, followed by a zero, and no part of a stop string. Returns 0 to go on; else it cancels. */
typedef int32_t (*lowbit_text_callback)(void* user, const char* text, size_t length);

typedef struct lowbit_generate_options {
  size_t size;
  const lowbit_sampling* sampling; /* Null is the model's. */
  size_t max_tokens;               /* 0 is no limit. */
  const char* const* stop_strings;
  size_t stop_string_count;
  lowbit_text_callback on_text;
  void* user;
  const lowbit_cancel* cancel;
  int32_t ignore_stop_tokens;
  int32_t continues_text; /* The reply goes on from a raw text, so it keeps its first space. */
} lowbit_generate_options;

enum {
  LOWBIT_FINISH_STOP_TOKEN = 0,
  LOWBIT_FINISH_STOP_STRING = 1,
  LOWBIT_FINISH_MAX_TOKENS = 2,
  LOWBIT_FINISH_CONTEXT_FULL = 3,
  LOWBIT_FINISH_CANCELLED = 4
};

/* Its pointers are valid until the session generates again or is freed. */
typedef struct lowbit_reply {
  size_t size;
  const char* text; /* Followed by a zero. */
  size_t text_length;
  const lowbit_token* tokens; /* Without the stop token. */
  size_t token_count;
  size_t prompt_tokens;
  size_t reused_tokens; /* Those of the prompt that the cache held. */
  uint64_t seed;
  double prefill_seconds;
  double decode_seconds;
  int32_t finish;
  size_t drafted_tokens;
  size_t accepted_tokens; /* Those of the drafted ones that were right. */
} lowbit_reply;

/* A cancelled reply is LOWBIT_OK with LOWBIT_FINISH_CANCELLED, and has the text so far. `reply` may be null. */
LOWBIT_API lowbit_status lowbit_generate(lowbit_session* session, const lowbit_token* prompt, size_t count,
                                         const lowbit_generate_options* options, lowbit_reply* reply);

/* Scoring. `cancel` may be null. */

/* Fills logits[rows][vocabulary] with what follows each of the last `rows` tokens. 0 rows only fills the cache. */
LOWBIT_API lowbit_status lowbit_logits(lowbit_session* session, const lowbit_token* tokens, size_t count, size_t rows,
                                       const lowbit_cancel* cancel, float* logits);
/* For each of the last `scored` tokens (fewer than `count`): the natural log of its probability after those before it,
 * and, unless `likeliest` is null, the token that was likeliest in its place. */
LOWBIT_API lowbit_status lowbit_score(lowbit_session* session, const lowbit_token* tokens, size_t count, size_t scored,
                                      const lowbit_cancel* cancel, double* log_probabilities, lowbit_token* likeliest);

/* Pacing slows lowbit_generate down, and never changes a result. */

/* 0 is no limit. One on celsius or watts needs a reading first. */
typedef struct lowbit_pacing {
  size_t size;
  double tokens_per_second;
  double celsius;
  double watts;
  double headroom; /* 0 is 0.9. */
} lowbit_pacing;

LOWBIT_API lowbit_status lowbit_session_pace(lowbit_session* session, const lowbit_pacing* limits);

enum {
  LOWBIT_READING_CELSIUS = 0,
  LOWBIT_READING_WATTS = 1,
  LOWBIT_READING_HEADROOM = 2,      /* Android's getThermalHeadroom: severe throttling starts at 1. */
  LOWBIT_READING_THERMAL_STATUS = 3 /* Android's THERMAL_STATUS_NONE to _SHUTDOWN: 0 to 6. */
};

/* A reading holds until the next of its kind; a NaN is ignored. Safe from any thread, during other calls too. */
LOWBIT_API lowbit_status lowbit_session_report(lowbit_session* session, int32_t reading, double value);

/* Number formats, without a model. Arrays are dense and row-major, and blocks run along a row. Values to be rounded
 * must be finite. */

/* The formats' names, and then null. */
LOWBIT_API const char* lowbit_format_name(size_t index);
/* Rounds through a format, as `lowbit cast` does. `rounded` may be `values`. */
LOWBIT_API lowbit_status lowbit_cast(const char* format, const float* values, size_t rows, size_t columns,
                                     float* rounded);
/* The bytes of one encoded row, with its scales. */
LOWBIT_API lowbit_status lowbit_row_bytes(const char* format, size_t columns, size_t* bytes);
/* The two halves of lowbit_cast. */
LOWBIT_API lowbit_status lowbit_encode(const char* format, const float* values, size_t rows, size_t columns,
                                       void* encoded);
LOWBIT_API lowbit_status lowbit_decode(const char* format, const void* encoded, size_t rows, size_t columns,
                                       float* values);

/* Packed matrices. Calls on one from several threads take turns. */

typedef struct lowbit_matrix lowbit_matrix;

typedef struct lowbit_matrix_options {
  size_t size;
  const char* activations; /* The default is 8 bits in the weights' groups, and f32 against floats. */
  const char* isa;
  size_t threads;
} lowbit_matrix_options;

/* Rounds weights[outputs][inputs] through a format, and lays them out for this CPU's kernels. */
LOWBIT_API lowbit_status lowbit_matrix_pack(const char* format, const float* weights, size_t outputs, size_t inputs,
                                            const lowbit_matrix_options* options, lowbit_matrix** matrix);
LOWBIT_API void lowbit_matrix_free(lowbit_matrix* matrix);

typedef struct lowbit_matrix_info {
  size_t size;
  const char* format; /* The texts live as long as the matrix. */
  const char* activations;
  const char* isa;
  size_t outputs;
  size_t inputs;
  size_t bytes;
} lowbit_matrix_info;

LOWBIT_API lowbit_status lowbit_matrix_describe(const lowbit_matrix* matrix, lowbit_matrix_info* info);
/* y[rows][outputs] = x[rows][inputs] times the transposed weights. */
LOWBIT_API lowbit_status lowbit_matmul(lowbit_matrix* matrix, const float* x, size_t rows, float* y);
/* Fills weights[outputs][inputs] with the rounded values. */
LOWBIT_API lowbit_status lowbit_matrix_unpack(const lowbit_matrix* matrix, float* weights);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#endif
