#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <lowbit.h>

namespace {

using OwnedRequest = std::unique_ptr<lowbit_request, decltype(&lowbit_request_free)>;

/// What a listener was told, by request.
struct EventLog {
  static int32_t add(void* user, const lowbit_event* event) {
    EventLog& log = *static_cast<EventLog*>(user);
    log.order.push_back(event->request);
    if (event->kind == LOWBIT_EVENT_TEXT) log.texts[event->request].append(event->text, event->text_length);
    if (event->kind == LOWBIT_EVENT_END) log.finishes[event->request] = event->reply->finish;
    return event->request == log.declined ? 1 : 0;
  }

  lowbit_listener listener{sizeof(lowbit_listener), add, this, nullptr};
  uint64_t declined = UINT64_MAX;
  std::vector<uint64_t> order;
  std::map<uint64_t, std::string> texts;
  std::map<uint64_t, int32_t> finishes;
};

class Requests : public testing::Test {
 protected:
  static constexpr const char* kFile = LOWBIT_TEST_DATA "/packed/v1-folder.lowbit";
  static constexpr lowbit_token kTokens[] = {40, 41, 42};

  void SetUp() override {
    ASSERT_EQ(lowbit_model_load(kFile, nullptr, &model), LOWBIT_OK) << lowbit_last_error();
    ASSERT_EQ(lowbit_session_create(model, nullptr, &session), LOWBIT_OK);
    ASSERT_EQ(lowbit_scheduler_create(model, nullptr, &scheduler), LOWBIT_OK);
    sampling.size = sizeof sampling;
    ASSERT_EQ(lowbit_model_sampling(model, &sampling), LOWBIT_OK);
    options.size = sizeof options;
    options.prompt = kTokens;
    options.prompt_length = std::size(kTokens);
    options.sampling = &sampling;
    options.max_tokens = 30;
    options.ignore_stop_tokens = 1;
  }

  ~Requests() override {
    lowbit_model_free(model);
    lowbit_session_free(session);
    lowbit_scheduler_free(scheduler);
  }

  OwnedRequest seeded(uint64_t seed) {
    sampling.seed = seed;
    lowbit_request* request = nullptr;
    EXPECT_EQ(lowbit_request_create(model, &options, &request), LOWBIT_OK) << lowbit_last_error();
    return {request, lowbit_request_free};
  }

  std::string text_alone(uint64_t seed) {
    EventLog log;
    EXPECT_EQ(lowbit_respond(session, seeded(seed).get(), &log.listener, nullptr), LOWBIT_OK);
    return log.texts[0];
  }

  template <class Change>
  lowbit_status status_with(const Change& change) {
    lowbit_request_options changed = options;
    change(changed);
    lowbit_request* request = nullptr;
    const lowbit_status status = lowbit_request_create(model, &changed, &request);
    lowbit_request_free(request);
    return status;
  }

  lowbit_model* model = nullptr;
  lowbit_session* session = nullptr;
  lowbit_scheduler* scheduler = nullptr;
  lowbit_sampling sampling{};
  lowbit_request_options options{};
};

TEST_F(Requests, NullAndImpossibleArgumentsAreStatuses) {
  const OwnedRequest request = seeded(1);
  const lowbit_request* with_null[] = {request.get(), nullptr};
  const lowbit_logit_bias not_a_number{1, NAN};
  lowbit_request* created = nullptr;
  const lowbit_status statuses[] = {
      lowbit_request_create(nullptr, &options, &created),
      lowbit_request_create(model, nullptr, &created),
      lowbit_request_create(model, &options, nullptr),
      status_with([](auto& changed) { changed.messages_json = "[]"; }),
      status_with([](auto& changed) { changed.tools_json = "[]"; }),
      status_with([](auto& changed) { changed.logit_bias_count = 1; }),
      status_with([&](auto& changed) {
        changed.logit_biases = &not_a_number;
        changed.logit_bias_count = 1;
      }),
      lowbit_request_describe(request.get(), nullptr),
      lowbit_respond(session, nullptr, nullptr, nullptr),
      lowbit_respond_batch(session, nullptr, 1, 0, nullptr, nullptr),
      lowbit_respond_batch(session, with_null, 2, 0, nullptr, nullptr),
      lowbit_respond_batch(session, with_null, 1, SIZE_MAX, nullptr, nullptr),
      lowbit_scheduler_create(model, nullptr, nullptr),
      lowbit_scheduler_describe(scheduler, nullptr),
      lowbit_scheduler_submit(scheduler, nullptr, 0),
      lowbit_scheduler_cancel(nullptr, 0),
      lowbit_scheduler_poll(scheduler, 0, nullptr),
  };
  EXPECT_THAT(statuses, testing::Each(LOWBIT_BAD_ARGUMENT));
}

TEST_F(Requests, ABatchSharesStepsAndOneReplyMayLeave) {
  const OwnedRequest owned[] = {seeded(0), seeded(1), seeded(2)};
  const lowbit_request* requests[] = {owned[0].get(), owned[1].get(), owned[2].get()};
  const lowbit_reply* replies[3];
  EventLog log;
  log.declined = 1;
  ASSERT_EQ(lowbit_respond_batch(session, requests, 3, 0, &log.listener, replies), LOWBIT_OK);
  EXPECT_FALSE(std::ranges::is_sorted(log.order));
  EXPECT_EQ(replies[1]->finish, LOWBIT_FINISH_CANCELLED);
  EXPECT_EQ(std::ranges::count(log.order, 1), 2);
  EXPECT_EQ(std::string(replies[2]->content, replies[2]->content_length), log.texts[2]);
  EXPECT_EQ(log.texts[0], text_alone(0));
  EXPECT_EQ(log.texts[2], text_alone(2));

  EventLog one_at_a_time;
  ASSERT_EQ(lowbit_respond_batch(session, requests, 3, 1, &one_at_a_time.listener, nullptr), LOWBIT_OK);
  EXPECT_TRUE(std::ranges::is_sorted(one_at_a_time.order));
}

TEST_F(Requests, ASchedulerEndsEachReplyOnceAndThenFreesItsId) {
  for (const uint64_t id : {7, 8}) ASSERT_EQ(lowbit_scheduler_submit(scheduler, seeded(id).get(), id), LOWBIT_OK);
  EXPECT_EQ(lowbit_scheduler_submit(scheduler, seeded(1).get(), 7), LOWBIT_BAD_ARGUMENT);
  EXPECT_EQ(lowbit_scheduler_cancel(scheduler, 8), LOWBIT_OK);
  EXPECT_EQ(lowbit_scheduler_cancel(scheduler, 9), LOWBIT_OK);
  EventLog log;
  while (log.finishes.size() < 2) ASSERT_EQ(lowbit_scheduler_poll(scheduler, 100, &log.listener), LOWBIT_OK);
  EXPECT_EQ(log.texts[7], text_alone(7));
  EXPECT_THAT(text_alone(8), testing::StartsWith(log.texts[8]));

  EventLog later;
  ASSERT_EQ(lowbit_scheduler_submit(scheduler, seeded(1).get(), 7), LOWBIT_OK);
  while (later.finishes.empty()) ASSERT_EQ(lowbit_scheduler_poll(scheduler, 100, &later.listener), LOWBIT_OK);
  EXPECT_THAT(later.order, testing::Each(7));
  EXPECT_EQ(later.texts[7], text_alone(1));
}

TEST_F(Requests, OneCallPollsAtATime) {
  struct Nested {
    lowbit_scheduler* scheduler;
    lowbit_status status;
  } nested{scheduler, LOWBIT_OK};
  const auto poll_again = [](void* user, const lowbit_event* /*event*/) -> int32_t {
    Nested& own = *static_cast<Nested*>(user);
    EventLog log;
    own.status = lowbit_scheduler_poll(own.scheduler, 0, &log.listener);
    return 0;
  };
  const lowbit_listener listener{sizeof listener, poll_again, &nested, nullptr};
  ASSERT_EQ(lowbit_scheduler_submit(scheduler, seeded(1).get(), 0), LOWBIT_OK);
  while (nested.status == LOWBIT_OK) ASSERT_EQ(lowbit_scheduler_poll(scheduler, 100, &listener), LOWBIT_OK);
  EXPECT_EQ(nested.status, LOWBIT_BUSY);
}

}  // namespace
