/* lowbit: language models with 1 to 8 bit weights, on the CPU. docs/reference/library.md is the manual.
 *
 * - A function that can fail returns a status, and lowbit_last_error() says why. None throws, aborts or prints.
 * - Text is UTF-8. Arguments are not kept after a call, except a notice callback and its `user`.
 * - Every struct starts with its own size, so that later releases can add members. Zero the rest for the defaults:
 *   `lowbit_load_options options = {.size = sizeof options};`. Null in place of options means the defaults too.
 *   The two that form arrays, lowbit_logit_bias and lowbit_tool_call, have no size and never change.
 * - Callbacks run on the calling thread, and must return normally.
 * - Handles may be freed in any order, and freeing null does nothing. Do not free one that a call is still using. */
#ifndef LOWBIT_H
#define LOWBIT_H

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(LOWBIT_BUILDING_LIBRARY)
#define LOWBIT_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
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
  LOWBIT_BUSY = 3,         /* Another call is using the session, or polling the scheduler. */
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
  const char* chat_template;   /* Jinja source that replaces the model's own. */
  size_t no_mtp;               /* If not 0, leave out the prediction layer, which drafts tokens. */
  const char* const* loras;    /* Adapters, each as PATH or PATH:SCALE. The model's sessions apply them all. */
  size_t lora_count;
} lowbit_load_options;

/* `name` is a GGUF or packed file, a Hugging Face folder, or owner/name[:file or tag] on the hub. */
LOWBIT_API lowbit_status lowbit_model_load(const char* name, const lowbit_load_options* options, lowbit_model** model);
/* A packed or GGUF file inside another, such as an app's asset. The descriptor may be closed afterwards. On
 * Windows it is a HANDLE, as HandleToLong gives it. */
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
  size_t embedding_size; /* The length of an embedder's vectors; 0 for any other model. */
  size_t is_reranker;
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
  const char* speculation;         /* "auto" (default), "none", "ngram", "mtp" or "draft". It never changes a reply. */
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

typedef struct lowbit_tool_call {
  const char* id;
  const char* name;
  const char* arguments_json; /* An object, whatever notation the model wrote it in. */
} lowbit_tool_call;

/* Its pointers are valid until the session generates again or is freed. */
typedef struct lowbit_reply {
  size_t size;
  const char* text; /* As the model wrote it, followed by a zero. */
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
  /* The rest is the assistant's message, parsed, with the start of a message that the reply continues. A reply to
   * tokens is all content. A call that was cut short is content too. */
  const char* content; /* Both texts are followed by a zero. */
  size_t content_length;
  const char* reasoning;
  size_t reasoning_length;
  const lowbit_tool_call* tool_calls;
  size_t tool_call_count;
  const char* message_json; /* All three in OpenAI's form, for the next request's messages. */
} lowbit_reply;

/* A cancelled reply is LOWBIT_OK with LOWBIT_FINISH_CANCELLED, and has the text so far. `reply` may be null. */
LOWBIT_API lowbit_status lowbit_generate(lowbit_session* session, const lowbit_token* prompt, size_t count,
                                         const lowbit_generate_options* options, lowbit_reply* reply);

/* Requests. One holds a prompt, its options and its compiled schemas. It is immutable, keeps its model alive, and may
 * be answered any number of times, by any of that model's sessions and schedulers. */

typedef struct lowbit_request lowbit_request;

typedef struct lowbit_logit_bias {
  lowbit_token token;
  float bias; /* From -100 to 100. It is added to the token's logit. */
} lowbit_logit_bias;

enum { LOWBIT_TOOL_CHOICE_AUTO = 0, LOWBIT_TOOL_CHOICE_NONE = 1, LOWBIT_TOOL_CHOICE_REQUIRED = 2 };

typedef struct lowbit_request_options {
  size_t size;
  /* An array in OpenAI's form, for the chat template. Give this or `prompt`. A picture is a part of a content:
   * {"type": "image_url", "image_url": {"url": "data:image/png;base64,..."}}. Its rows get negative ids. */
  const char* messages_json;
  const lowbit_token* prompt;
  size_t prompt_length;

  const lowbit_sampling* sampling; /* Null is the model's. */
  size_t max_tokens;               /* 0 is no limit. */
  const char* const* stop_strings;
  size_t stop_string_count;
  const lowbit_logit_bias* logit_biases;
  size_t logit_bias_count;
  const char* schema_json; /* A JSON Schema that the content must meet. */
  /* In a batch or a scheduler, requests share cached prefixes only if their scopes are equal. Null is "". */
  const char* cache_scope;
  lowbit_notice_callback on_notice; /* Told, during lowbit_request_create, what a schema has that is not enforced. */
  void* user;
  int32_t strict_schema;       /* What `schema_json` has that cannot be enforced is an error. */
  int32_t unlisted_properties; /* Objects may have properties that their schemas allow but do not list. */
  int32_t ignore_stop_tokens;
  int32_t penalize_reply_only; /* The penalties do not see the prompt. */
  int32_t continues_text;      /* The reply goes on from the prompt's text, or from a last message of the assistant. */

  /* The rest is for messages alone. */
  int32_t think;
  const char* reasoning_effort;     /* Such as "low", for a template that reads it. */
  const char* tools_json;           /* An array in OpenAI's form. */
  const char* const* allowed_tools; /* Unless there are none, only the tools of these names may be called. */
  size_t allowed_tool_count;
  int32_t tool_choice;
  int32_t single_tool_call; /* A reply may have one call at most. */
} lowbit_request_options;

LOWBIT_API lowbit_status lowbit_request_create(const lowbit_model* model, const lowbit_request_options* options,
                                               lowbit_request** request);
LOWBIT_API void lowbit_request_free(lowbit_request* request);

typedef struct lowbit_request_info {
  size_t size;
  const lowbit_token* prompt; /* It lives as long as the request. */
  size_t prompt_length;
  int32_t starts_in_reasoning; /* The prompt leaves reasoning open. Some templates do so whatever `think` is. */
} lowbit_request_info;

LOWBIT_API lowbit_status lowbit_request_describe(const lowbit_request* request, lowbit_request_info* info);

/* A reply as it is written. Each piece of text comes as it is, and then parsed. Reasoning comes before content. */
enum {
  LOWBIT_EVENT_TEXT = 0, /* What a lowbit_text_callback gets. */
  LOWBIT_EVENT_REASONING = 1,
  LOWBIT_EVENT_CONTENT = 2,
  LOWBIT_EVENT_CALL_STARTED = 3,
  LOWBIT_EVENT_CALL_ARGUMENTS = 4, /* `text` is the next piece of a JSON object. */
  LOWBIT_EVENT_CALL_ENDED = 5,
  LOWBIT_EVENT_CALL_CUT = 6, /* In place of _ENDED, if the reply ends first. `text` is the call as it was written. */
  LOWBIT_EVENT_END = 7,      /* The last event, with the reply. */
  LOWBIT_EVENT_FAILED = 8    /* From a scheduler, in place of _END. `text` says why. */
};

/* It is valid during the callback, and so is all that it points to. Later releases may add kinds; skip those. */
typedef struct lowbit_event {
  size_t size;
  uint64_t request; /* Its index in a batch, or its id in a scheduler. */
  int32_t kind;
  lowbit_status status; /* LOWBIT_OK, but for _FAILED. */
  const char* text;     /* Whole characters, followed by a zero. Never null. */
  size_t text_length;
  size_t call_index; /* These three are for the four kinds _CALL_*. Else the texts are empty. */
  const char* call_id;
  const char* call_name;
  const lowbit_reply* reply; /* Null, but for _END. */
} lowbit_event;

/* Returns 0 to go on. Else it cancels that one reply, and gets no more of its events but the last. */
typedef int32_t (*lowbit_event_callback)(void* user, const lowbit_event* event);

typedef struct lowbit_listener {
  size_t size;
  lowbit_event_callback on_event;
  void* user;
  const lowbit_cancel* cancel; /* For all the replies. */
} lowbit_listener;

/* As lowbit_generate, for a request. `listener` and `reply` may be null. */
LOWBIT_API lowbit_status lowbit_respond(lowbit_session* session, const lowbit_request* request,
                                        const lowbit_listener* listener, lowbit_reply* reply);
/* Answers requests in shared steps, `parallel` at a time (0 is 16). Each reply has the tokens that it would have alone.
 * The session's own sequence stays as it is. Unless `replies` is null, it gets `count` pointers, which are valid until
 * the session generates again or is freed. If one reply fails, the call does. */
LOWBIT_API lowbit_status lowbit_respond_batch(lowbit_session* session, const lowbit_request* const* requests,
                                              size_t count, size_t parallel, const lowbit_listener* listener,
                                              const lowbit_reply** replies);

/* Schedulers. One has threads and a KV cache, and batches continuously: requests join and leave while others run. Any
 * thread may call it at any time. It keeps its model alive, and freeing it drops the replies under way. */

typedef struct lowbit_scheduler lowbit_scheduler;

typedef struct lowbit_scheduler_options {
  size_t size;
  const lowbit_session_options* session; /* `context` is for each request. Notices come during creation only. */
  size_t parallel;                       /* The most replies at once; the others wait. 0 is 16. */
  size_t prefix_cache_bytes;             /* Old prefixes are dropped while the KV cache is larger. 0 is 2 GB. */
} lowbit_scheduler_options;

LOWBIT_API lowbit_status lowbit_scheduler_create(const lowbit_model* model, const lowbit_scheduler_options* options,
                                                 lowbit_scheduler** scheduler);
LOWBIT_API void lowbit_scheduler_free(lowbit_scheduler* scheduler);

typedef struct lowbit_scheduler_info {
  size_t size;
  size_t context;
  size_t running; /* These two count requests. */
  size_t waiting;
  size_t kv_bytes;
} lowbit_scheduler_info;

LOWBIT_API lowbit_status lowbit_scheduler_describe(lowbit_scheduler* scheduler, lowbit_scheduler_info* info);
/* Starts a reply, and returns. `id` is of your choice, and is taken until the reply's last event has been polled. */
LOWBIT_API lowbit_status lowbit_scheduler_submit(lowbit_scheduler* scheduler, const lowbit_request* request,
                                                 uint64_t id);
/* The reply ends with LOWBIT_FINISH_CANCELLED, unless it has ended already. An id that is not taken does nothing. */
LOWBIT_API lowbit_status lowbit_scheduler_cancel(lowbit_scheduler* scheduler, uint64_t id);
/* Hands all requests' new events to the listener, after waiting up to `timeout_ms` for the first. Replies go on whether
 * or not they are polled. One thread polls at a time, and its callback may submit and cancel. If the listener's cancel
 * has been requested before the call, every reply that was submitted is cancelled. */
LOWBIT_API lowbit_status lowbit_scheduler_poll(lowbit_scheduler* scheduler, uint32_t timeout_ms,
                                               const lowbit_listener* listener);

/* Scoring. `cancel` may be null. */

/* Fills logits[rows][vocabulary] with what follows each of the last `rows` tokens. 0 rows only fills the cache. */
LOWBIT_API lowbit_status lowbit_logits(lowbit_session* session, const lowbit_token* tokens, size_t count, size_t rows,
                                       const lowbit_cancel* cancel, float* logits);
/* For each of the last `scored` tokens (fewer than `count`): the natural log of its probability after those before it,
 * and, unless `likeliest` is null, the token that was likeliest in its place. */
LOWBIT_API lowbit_status lowbit_score(lowbit_session* session, const lowbit_token* tokens, size_t count, size_t scored,
                                      const lowbit_cancel* cancel, double* log_probabilities, lowbit_token* likeliest);

/* Embedding and reranking. Texts end with a zero, and share steps. A result has the same bits in any batch. */

typedef struct lowbit_embed_options {
  size_t size;
  const char* prompt_name; /* One of the model's own prompts, such as "query", to put in front. */
  size_t dimensions;       /* Keep only so many of each vector's first numbers. 0 keeps all. */
  const lowbit_cancel* cancel;
  int32_t truncate; /* Cut an input that is too long, which is otherwise LOWBIT_BAD_INPUT. */
} lowbit_embed_options;

/* Fills vectors[count][dimensions, or else the model's embedding_size]. */
LOWBIT_API lowbit_status lowbit_embed(lowbit_session* session, const char* const* texts, size_t count,
                                      const lowbit_embed_options* options, float* vectors);
/* Fills scores[count], in the order of the documents. A higher score is a better answer to the query. */
LOWBIT_API lowbit_status lowbit_rerank(lowbit_session* session, const char* query, const char* const* documents,
                                       size_t count, const lowbit_embed_options* options, float* scores);

/* Pacing slows a session's replies down, and never changes a result. */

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
