#include "engine/pacing/pacer.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include <gmock/gmock.h>

#include "base/thread_sets.h"
#include "support/errors.h"

namespace lowbit {
namespace {

/// A device of four cores in simulated time. Flat out it makes 40 tokens a second, draws 9 W and ends at 97 degrees.
class HeatingDevice : public Reporter {
 public:
  static constexpr int kCores = 4;

  /// What some seconds of generation were like.
  struct Spell {
    double rate = 0;
    double watts = 0;
    double coolest = 1000;
    double hottest = 0;
    int thread_changes = 0;
  };

  explicit HeatingDevice(int prefill_threads = kCores)
      : pool(ThreadSets(std::vector<os::CoreClass>{{kCores, {}}}, {}, 0, prefill_threads)) {}

  Pacer pacer(const PacingLimits& limits) {
    return {pool,
            limits,
            [this] { return read(); },
            *this,
            {.now = [this] { return now; }, .sleep = [this](double seconds) { pass(seconds, 0); }}};
  }

  /// Each step gives `burst` tokens, as speculation does.
  Spell generate(const std::function<void(size_t)>& pace, double seconds, int burst = 1) {
    Spell spell;
    const double start = now;
    const double joules_before = joules_;
    while (now < start + seconds) {
      const int threads = std::min(pool.active(), kCores);
      pass(burst * token_seconds / threads, threads);
      spell.hottest = std::max(spell.hottest, celsius);
      for (int token = 0; token < burst; ++token) pace(1);
      spell.coolest = std::min(spell.coolest, celsius);
      spell.rate += burst;
      spell.thread_changes += int{std::min(pool.active(), kCores) != threads};
    }
    spell.rate /= now - start;
    spell.watts = (joules_ - joules_before) / (now - start);
    return spell;
  }

  void pass(double seconds, int threads) {
    const double watts = 1 + 2 * threads;
    const double final_celsius = ambient + 8 * watts;
    celsius = final_celsius + (celsius - final_celsius) * std::exp(-seconds / heating_seconds);
    gauge_ = watts + (gauge_ - watts) * std::exp(-seconds / gauge_seconds);
    joules_ += watts * seconds;
    now += seconds;
  }

  void notice(std::string_view message) override { notices.emplace_back(message); }

  ThreadPool pool;
  double now = 1000;
  double ambient = 25;
  double celsius = 33;
  double heating_seconds = 30;
  double gauge_seconds = 1;    ///< How far the reading of power lags.
  double token_seconds = 0.1;  ///< On one thread.
  bool has_sensors = true;
  std::vector<std::string> notices;

 private:
  /// The temperature jitters, and comes in whole degrees.
  Readings read() {
    if (!has_sensors) return {.headroom = std::numeric_limits<double>::quiet_NaN()};
    const double jitter = static_cast<double>(random_() % 101) / 100 - 0.5;
    return {.celsius = std::round(celsius + jitter), .watts = gauge_, .headroom = (celsius - 30) / 50};
  }

  double joules_ = 0;
  double gauge_ = 1;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

TEST(Pacer, LimitsThatAreFarOffCostNothing) {
  for (const PacingLimits& limits : {PacingLimits{}, {.tokens_per_second = 100, .celsius = 120, .watts = 20}}) {
    HeatingDevice device;
    Pacer pacer = device.pacer(limits);
    EXPECT_NEAR(device.generate(pacer.begin_reply(), 200).rate, 40, 1e-6);
  }
}

TEST(Pacer, HoldsTheTemperatureOfQuickAndSlowDevicesJustUnderTheLimit) {
  for (const double heating_seconds : {3, 10, 30, 120, 300}) {
    for (const double limit : {45, 60, 80}) {
      SCOPED_TRACE(fmt::format("{} seconds, {} degrees", heating_seconds, limit));
      HeatingDevice device;
      device.heating_seconds = heating_seconds;
      Pacer pacer = device.pacer({.celsius = limit});
      const auto pace = pacer.begin_reply();
      const double first_peak = device.generate(pace, 600).hottest;
      const HeatingDevice::Spell settled = device.generate(pace, 600);
      EXPECT_LT(first_peak, limit + (heating_seconds >= 30 ? 1 : 20));
      EXPECT_LT(settled.hottest, limit);
      EXPECT_GT(settled.coolest, limit - 3);
      EXPECT_LT(settled.thread_changes, 3);
    }
  }
}

TEST(Pacer, ThreadsThatOnlyPrefillHasDoNotDelayIt) {
  const auto first_peak = [](int prefill_threads) {
    HeatingDevice device(prefill_threads);
    Pacer pacer = device.pacer({.celsius = 60});
    return device.generate(pacer.begin_reply(), 100).hottest;
  };
  EXPECT_DOUBLE_EQ(first_peak(16), first_peak(HeatingDevice::kCores));
}

TEST(Pacer, SpeedsUpAgainInTheCold) {
  HeatingDevice device;
  Pacer pacer = device.pacer({.celsius = 55});
  const auto pace = pacer.begin_reply();
  device.generate(pace, 300);
  EXPECT_EQ(device.pool.active(), 2);
  device.ambient = -30;
  device.generate(pace, 100);
  EXPECT_NEAR(device.generate(pace, 10).rate, 40, 1e-6);
}

TEST(Pacer, HoldsThePowerEvenIfItsGaugeLags) {
  for (const double gauge_seconds : {0.2, 2.0, 10.0}) {
    for (const double limit : {2, 6}) {
      SCOPED_TRACE(fmt::format("{} seconds, {} watts", gauge_seconds, limit));
      HeatingDevice device;
      device.gauge_seconds = gauge_seconds;
      Pacer pacer = device.pacer({.watts = limit});
      const auto pace = pacer.begin_reply();
      device.generate(pace, 60);
      EXPECT_NEAR(device.generate(pace, 60).watts, 0.9 * limit, 0.1 * limit);
    }
  }
}

TEST(Pacer, FollowsAnAppsHeadroom) {
  HeatingDevice device;
  Pacer pacer = device.pacer({.headroom = 0.8});
  device.generate(pacer.begin_reply(), 300);
  EXPECT_NEAR(device.celsius, 68, 2);
}

TEST(Pacer, KeepsARateOnAsFewThreadsAsItTakes) {
  for (const int burst : {1, 4}) {
    for (const auto& [rate, threads] : {std::pair{0.5, 1}, {7.0, 1}, {15.0, 2}, {22.0, 3}, {36.0, 4}}) {
      SCOPED_TRACE(fmt::format("{} a second, {} at once", rate, burst));
      HeatingDevice device;
      Pacer pacer = device.pacer({.tokens_per_second = rate});
      const auto pace = pacer.begin_reply();
      device.generate(pace, 20, burst);
      const HeatingDevice::Spell spell = device.generate(pace, 100, burst);
      EXPECT_NEAR(spell.rate, rate, 0.01 * rate);
      EXPECT_EQ(device.pool.active(), threads);
      EXPECT_EQ(spell.thread_changes, 0);
    }
  }
}

TEST(Pacer, TakesThreadsBackForSlowerTokensForPromptsAndInTheEnd) {
  HeatingDevice device;
  {
    Pacer pacer = device.pacer({.tokens_per_second = 5});
    device.generate(pacer.begin_reply(), 10);
    ASSERT_EQ(device.pool.active(), 1);
    const auto pace = pacer.begin_reply();
    const double start = device.now;
    pace(0);
    EXPECT_EQ(device.pool.active(), 4);
    pace(1);
    EXPECT_EQ(device.now, start);
    device.token_seconds = 0.3;
    device.generate(pace, 10);
    EXPECT_EQ(device.pool.active(), 2);
  }
  EXPECT_EQ(device.pool.active(), 4);
}

TEST(Pacer, APromptIsHeldToTheTemperature) {
  HeatingDevice device;
  device.heating_seconds = 120;
  Pacer pacer = device.pacer({.celsius = 45});
  const auto pace = pacer.begin_reply();
  for (int batch = 0; batch < 60; ++batch) {
    device.pass(8.0 / device.pool.active(), device.pool.active());
    pace(0);
    EXPECT_LT(device.celsius, 48);
  }
  EXPECT_GT(device.celsius, 40);
}

TEST(Pacer, SaysOnceThatALimitIsOutOfReachAndCrawlsOn) {
  HeatingDevice device;
  Pacer pacer = device.pacer({.celsius = 20});
  const auto pace = pacer.begin_reply();
  device.generate(pace, 60);
  EXPECT_NEAR(device.generate(pace, 60).rate, 0.5, 0.01);
  EXPECT_THAT(device.notices, testing::ElementsAre(testing::HasSubstr("temperature is above its limit")));

  // The wait for the next message is no work to make up for.
  device.pass(3600, 0);
  const double start = device.now;
  pacer.begin_reply()(0);
  EXPECT_EQ(device.now, start);
}

TEST(Pacer, APauseEndsSoonAfterItIsCancelled) {
  HeatingDevice device;
  Pacer pacer = device.pacer({.tokens_per_second = 0.01});
  const double cancelled_at = device.now + 1.02;
  const auto pace = pacer.begin_reply([&] { return device.now >= cancelled_at; });
  pace(1);
  pace(1);
  EXPECT_NEAR(device.now, cancelled_at + 0.025, 0.025);
}

TEST(Pacer, RefusesLimitsThatItCannotKeep) {
  using testing::HasSubstr;
  HeatingDevice device;
  EXPECT_THAT(error_of([&] { device.pacer({.tokens_per_second = 0}); }), HasSubstr("must be above 0"));
  Pacer pacer = device.pacer({.watts = 5});
  const auto pace = pacer.begin_reply();
  device.has_sensors = false;
  EXPECT_THAT(error_of([&] { device.pacer({.celsius = 50}); }), HasSubstr("temperature, but no reading"));
  EXPECT_THAT(error_of([&] { device.pacer({.headroom = 1}); }), HasSubstr("headroom, but no reading"));
  EXPECT_EQ(error_of([&] { device.generate(pace, 3); }), "no error");
  EXPECT_THAT(error_of([&] { device.generate(pace, 3); }), HasSubstr("power can no longer be read"));
}

}  // namespace
}  // namespace lowbit
