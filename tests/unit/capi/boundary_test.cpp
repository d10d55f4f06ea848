#include <cfenv>
#include <cmath>
#include <stdexcept>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <lowbit.h>

namespace {

using testing::HasSubstr;

constexpr const char* kModel = LOWBIT_TEST_DATA "/packed/v1-folder.lowbit";
constexpr lowbit_token kPrompt[] = {40, 41, 42};

template <class Struct>
Struct sized() {
  Struct result{};
  result.size = sizeof result;
  return result;
}

class Library : public testing::Test {
 protected:
  void SetUp() override {
    auto session_options = sized<lowbit_session_options>();
    session_options.threads = 2;
    session_options.batch = 1;
    ASSERT_EQ(lowbit_model_load(kModel, nullptr, &model), LOWBIT_OK) << lowbit_last_error();
    ASSERT_EQ(lowbit_session_create(model, &session_options, &session), LOWBIT_OK);
    ASSERT_EQ(lowbit_cancel_create(&cancel), LOWBIT_OK);
    ASSERT_EQ(lowbit_model_sampling(model, &sampling), LOWBIT_OK);
    sampling.seed = 1;
    options.sampling = &sampling;
    options.max_tokens = 30;
    options.ignore_stop_tokens = 1;
    options.cancel = cancel;
  }

  ~Library() override {
    lowbit_model_free(model);
    lowbit_session_free(session);
    lowbit_cancel_free(cancel);
  }

  template <class OnText>
  lowbit_status generate(OnText on_text) {
    options.user = &on_text;
    options.on_text = [](void* user, const char*, size_t) -> int32_t { return (*static_cast<OnText*>(user))(); };
    return lowbit_generate(session, kPrompt, 3, &options, &reply);
  }

  lowbit_status generate() {
    return generate([] { return 0; });
  }

  std::vector<lowbit_token> reply_tokens() const { return {reply.tokens, reply.tokens + reply.token_count}; }

  lowbit_model* model = nullptr;
  lowbit_session* session = nullptr;
  lowbit_cancel* cancel = nullptr;
  lowbit_sampling sampling = sized<lowbit_sampling>();
  lowbit_generate_options options = sized<lowbit_generate_options>();
  lowbit_reply reply = sized<lowbit_reply>();
};

TEST_F(Library, NullAndImpossibleArgumentsAreStatuses) {
  lowbit_model* no_model = model;
  lowbit_matrix* matrix = nullptr;
  lowbit_token* tokens = nullptr;
  char* text = nullptr;
  size_t count = 0;
  float value = 1;
  double score = 0;
  const lowbit_status statuses[] = {
      lowbit_cancel_create(nullptr),
      lowbit_model_load(nullptr, nullptr, &no_model),
      lowbit_model_load(kModel, nullptr, nullptr),
      lowbit_model_describe(model, nullptr),
      lowbit_model_sampling(nullptr, &sampling),
      lowbit_tokenize(model, nullptr, 1, 0, &tokens, &count),
      lowbit_tokenize(model, "a", 1, 4, &tokens, &count),
      lowbit_tokenize(model, "a", 1, 0, &tokens, nullptr),
      lowbit_detokenize(model, nullptr, 1, &text, &count),
      lowbit_apply_template(model, nullptr, nullptr, &tokens, &count),
      lowbit_session_create(model, nullptr, nullptr),
      lowbit_session_tokens(session, nullptr, &count),
      lowbit_session_trim(nullptr),
      lowbit_session_save(session, nullptr),
      lowbit_session_restore(session, nullptr),
      lowbit_session_report(session, 9, 1),
      lowbit_session_report(session, LOWBIT_READING_THERMAL_STATUS, 7),
      lowbit_session_report(session, LOWBIT_READING_WATTS, INFINITY),
      lowbit_generate(session, nullptr, 1, nullptr, nullptr),
      lowbit_logits(session, kPrompt, 3, 1, nullptr, nullptr),
      lowbit_logits(session, kPrompt, 3, 4, nullptr, &value),
      lowbit_score(session, kPrompt, 3, 3, nullptr, &score, nullptr),
      lowbit_score(session, kPrompt, 0, 0, nullptr, &score, nullptr),
      lowbit_cast(nullptr, &value, 1, 1, &value),
      lowbit_cast("f16", &value, SIZE_MAX / 2, 4, &value),
      lowbit_row_bytes("f32", SIZE_MAX, &count),
      lowbit_encode("f16", &value, 1, 1, nullptr),
      lowbit_decode("f16", nullptr, 1, 1, &value),
      lowbit_matrix_pack("f16", &value, 0, 1, nullptr, &matrix),
      lowbit_matmul(nullptr, &value, 1, &value),
      lowbit_matrix_unpack(nullptr, &value),
  };
  EXPECT_THAT(statuses, testing::Each(LOWBIT_BAD_ARGUMENT));
  EXPECT_EQ(no_model, nullptr);
  EXPECT_EQ(generate(), LOWBIT_OK);
}

TEST_F(Library, BadInputIsNamed) {
  const auto message = [](lowbit_status status) { return status == LOWBIT_BAD_INPUT ? lowbit_last_error() : ""; };
  lowbit_model* other = nullptr;
  lowbit_matrix* matrix = nullptr;
  lowbit_token* tokens = nullptr;
  size_t count = 0;
  const lowbit_token outside[] = {1, -1};
  float values[] = {1, 2, 3, NAN};
  double score = 0;
  EXPECT_THAT(message(lowbit_model_load("/absent/model.gguf", nullptr, &other)), HasSubstr("no such file"));
  EXPECT_THAT(message(lowbit_model_load_descriptor(-1, 0, 1, nullptr, &other)), HasSubstr("descriptor -1"));
  EXPECT_THAT(message(lowbit_apply_template(model, "[{", nullptr, &tokens, &count)), HasSubstr("messages"));
  EXPECT_THAT(message(lowbit_apply_template(model, "[3]", nullptr, &tokens, &count)), HasSubstr("message"));
  EXPECT_THAT(message(lowbit_generate(session, kPrompt, 0, nullptr, nullptr)), HasSubstr("empty"));
  EXPECT_THAT(message(lowbit_score(session, outside, 2, 1, nullptr, &score, nullptr)), HasSubstr("token -1"));
  EXPECT_THAT(message(lowbit_cast("q3", values, 1, 1, values)), HasSubstr("q3"));
  EXPECT_THAT(message(lowbit_cast("hif4", values, 2, 2, values)), HasSubstr("row 1 and column 1"));
  EXPECT_THAT(message(lowbit_matrix_pack("q4_0", values, 1, 3, nullptr, &matrix)), HasSubstr("whole blocks"));
  std::thread([] { EXPECT_STREQ(lowbit_last_error(), ""); }).join();
}

TEST_F(Library, SamplingOutOfItsRangeIsABadArgument) {
  sampling.top_p = 2;
  EXPECT_EQ(generate(), LOWBIT_BAD_ARGUMENT);
  EXPECT_THAT(lowbit_last_error(), HasSubstr("top_p is 2"));
}

TEST_F(Library, TakesTheStructsOfOtherReleases) {
  struct {
    lowbit_session_info known;
    size_t later;
  } info = {sized<lowbit_session_info>(), 7};
  info.known.size = offsetof(lowbit_session_info, tokens);
  info.known.tokens = 7;
  ASSERT_EQ(lowbit_session_describe(session, &info.known), LOWBIT_OK);
  EXPECT_EQ(info.known.context, 1024U);
  EXPECT_EQ(info.known.tokens, 7U);
  info.known.size = sizeof info;
  ASSERT_EQ(lowbit_session_describe(session, &info.known), LOWBIT_OK);
  EXPECT_EQ(info.later, 0U);

  struct {
    lowbit_pacing known;
    size_t later;
  } limits = {};
  EXPECT_EQ(lowbit_session_pace(session, &limits.known), LOWBIT_BAD_ARGUMENT);
  limits.known.size = sizeof limits;
  EXPECT_EQ(lowbit_session_pace(session, &limits.known), LOWBIT_OK);
  limits.later = 1;
  EXPECT_EQ(lowbit_session_pace(session, &limits.known), LOWBIT_BAD_ARGUMENT);
}

TEST_F(Library, ACancelThatComesFirstIsNotLost) {
  lowbit_cancel_request(cancel);
  ASSERT_EQ(generate(), LOWBIT_OK);
  EXPECT_EQ(reply.finish, LOWBIT_FINISH_CANCELLED);
  EXPECT_EQ(reply.token_count, 0U);
  EXPECT_EQ(lowbit_logits(session, kPrompt, 3, 0, cancel, nullptr), LOWBIT_CANCELLED);
}

TEST_F(Library, AnotherThreadCanOnlyCancelAndReport) {
  ASSERT_EQ(generate([&] {
              std::thread([&] {
                EXPECT_EQ(lowbit_session_trim(session), LOWBIT_BUSY);
                EXPECT_EQ(lowbit_generate(session, kPrompt, 3, nullptr, nullptr), LOWBIT_BUSY);
                EXPECT_EQ(lowbit_session_report(session, LOWBIT_READING_THERMAL_STATUS, 1), LOWBIT_OK);
                lowbit_cancel_request(cancel);
              }).join();
              return 0;
            }),
            LOWBIT_OK);
  EXPECT_EQ(reply.finish, LOWBIT_FINISH_CANCELLED);
  EXPECT_EQ(lowbit_session_trim(session), LOWBIT_OK);
}

TEST_F(Library, ACallbackEndsAReplyAndTheSessionGoesOn) {
  ASSERT_EQ(generate(), LOWBIT_OK);
  const std::vector<lowbit_token> expected = reply_tokens();
  int calls = 0;
  ASSERT_EQ(generate([&] { return ++calls; }), LOWBIT_OK);
  EXPECT_EQ(reply.finish, LOWBIT_FINISH_CANCELLED);
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(generate([]() -> int { throw std::runtime_error("from the app"); }), LOWBIT_INTERNAL_ERROR);
  ASSERT_EQ(generate(), LOWBIT_OK);
  EXPECT_EQ(reply_tokens(), expected);
}

TEST_F(Library, TheHostsRoundingIsNeitherUsedNorChanged) {
  const auto results = [&] {
    std::vector<float> values(272);
    EXPECT_EQ(lowbit_logits(session, kPrompt, 3, 1, nullptr, values.data()), LOWBIT_OK);
    EXPECT_EQ(lowbit_cast("int8", values.data(), 1, values.size(), values.data()), LOWBIT_OK);
    EXPECT_EQ(lowbit_session_trim(session), LOWBIT_OK);
    return values;
  };
  const std::vector<float> expected = results();
  std::fesetround(FE_UPWARD);
  const std::vector<float> upward = results();
  volatile float tiny = 0x1p-40F;
  volatile float sum = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(upward, expected);
  EXPECT_TRUE(sum > 1);
}

}  // namespace
