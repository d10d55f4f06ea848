#include "cli/commands/bench_sustain.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/thread_sets.h"
#include "cli/terminal/terminal.h"
#include "model/model.h"
#include "os/sensors.h"

namespace lowbit {
namespace {

/// The totals for one interval, or for the whole run.
struct Stretch {
  double seconds = 0;
  size_t tokens = 0;
  std::optional<double> peak_celsius{};
  double joules = 0;
  double metered_seconds = 0;  ///< The time with a power reading; there is none while charging.

  void add(const Stretch& more) {
    seconds += more.seconds;
    tokens += more.tokens;
    peak_celsius = std::max(peak_celsius, more.peak_celsius);
    joules += more.joules;
    metered_seconds += more.metered_seconds;
  }

  double rate() const { return static_cast<double>(tokens) / seconds; }

  Json to_json() const {
    const bool is_metered = metered_seconds > 0;
    return {{"tokens", tokens},
            {"decode_tps", rate()},
            {"celsius", peak_celsius ? Json(*peak_celsius) : Json()},
            {"watts", is_metered ? Json(joules / metered_seconds) : Json()},
            {"joules_per_token", is_metered && tokens > 0 ? Json(joules / metered_seconds / rate()) : Json()}};
  }
};

/// Polls the temperature and power sensors, and accumulates their readings.
class SensorLog {
 public:
  double now() const { return stopwatch_.seconds(); }
  void count(size_t tokens) { open_.tokens += tokens; }

  void read_if_due() {
    if (now() - read_at_ >= kInterval) read();
  }

  /// Returns the totals since the last call.
  Stretch take() {
    read();
    return std::exchange(open_, {});
  }

  const os::Sensor& thermometer() const { return thermometer_; }
  const os::Sensor& meter() const { return meter_; }

 private:
  static constexpr double kInterval = 0.25;

  void read() {
    const double time = now();
    const double seconds = time - std::exchange(read_at_, time);
    const std::optional<double> watts = meter_();
    open_.add({.seconds = seconds,
               .peak_celsius = thermometer_(),
               .joules = watts.value_or(0) * seconds,
               .metered_seconds = watts ? seconds : 0});
  }

  os::Sensor thermometer_ = os::thermometer();
  os::Sensor meter_ = os::power_meter();
  Stopwatch stopwatch_;
  double read_at_ = 0;
  Stretch open_;
};

class EndlessDecode {
 public:
  EndlessDecode(Context& context, const SpeedOptions& speed)
      : context_(context), length_(std::min(speed.generate, context.max_length())), rows_(speed.parallel) {}

  void step() {
    for (size_t sequence = 0; sequence < rows_.size(); ++sequence) {
      if (context_.length(sequence) == length_) context_.rewind(sequence, 0);
      const auto token = static_cast<Token>(random_() % context_.model().spec().vocabulary);
      rows_[sequence] = {sequence, context_.length(sequence), token, true};
    }
    context_.step(rows_);
  }

 private:
  Context& context_;
  const size_t length_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): every run must get the same tokens.
  std::vector<Row> rows_;
};

Json name_sensor(const os::Sensor& sensor, const char* figure) {
  if (sensor.exists()) return sensor.description;
  print_notice(fmt::format("{} is not shown: {}", figure, sensor.description));
  return {};
}

constexpr std::string_view kSustainHeading = "seconds  threads    tok/s       °C    watts  J/token";

void print_sustain_row(std::string_view time, std::string_view threads, const Json& row) {
  const auto cell = [&](const char* key, int decimals) {
    return row[key].is_null() ? "-" : fmt::format("{:.{}f}", row[key].get<double>(), decimals);
  };
  print_line(fmt::format("{:>7}{:>9}{:>9}{:>9}{:>9}{:>9}", time, threads, cell("decode_tps", 1), cell("celsius", 1),
                         cell("watts", 2), cell("joules_per_token", 3)));
}

}  // namespace

Json sustain(Context& context, Pacer& pacer, const ThreadPool& pool, const SpeedOptions& speed, double seconds,
             bool prints) {
  constexpr double kLongestInterval = 10;
  const double interval = std::min(seconds / 10, kLongestInterval);
  EndlessDecode decode(context, speed);
  decode.step();  // Pages the weights in.

  SensorLog log;
  Json result = {{"temperature_sensor", name_sensor(log.thermometer(), "the temperature")},
                 {"power_sensor", name_sensor(log.meter(), "the energy")}};
  if (prints) print_line(kSustainHeading);
  // The pacer polls this during its pauses, so the sensors are read then too.
  const auto is_over = [&] {
    log.read_if_due();
    return log.now() >= seconds;
  };
  const auto pace = pacer.begin_reply(is_over);
  Stretch whole;
  while (whole.seconds < seconds) {
    const double end = std::min(seconds, (std::floor(whole.seconds / interval) + 1) * interval);
    do {
      decode.step();
      const bool ran_over = is_over();
      pace(speed.parallel);
      // If the end of the run cut the pause short, counting its tokens would exceed the rate limit.
      if (ran_over || !is_over()) log.count(speed.parallel);
    } while (log.now() < end);
    const Stretch stretch = log.take();
    whole.add(stretch);
    const int threads = std::min(pool.active(), pool.thread_sets().best_for(speed.parallel).threads);
    Json& row = result["timeline"].emplace_back(stretch.to_json());
    row.update({{"seconds", whole.seconds}, {"threads", threads}});
    if (prints) print_sustain_row(fmt::format("{:.1f}", whole.seconds), std::to_string(threads), row);
  }
  result.update(whole.to_json());
  result["seconds"] = whole.seconds;
  if (prints) print_sustain_row("all", "", result);
  return result;
}

}  // namespace lowbit
