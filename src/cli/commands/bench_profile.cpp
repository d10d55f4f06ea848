#include "cli/commands/bench_profile.h"

#include <string>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

constexpr double kGiga = 1e9;

Json cost_json(const Cost& cost, double total_seconds, const Ceilings& ceilings) {
  const Demand& demand = cost.demand;
  return {{"seconds", cost.seconds},
          {"time_share", cost.seconds / total_seconds},
          {"bytes", demand.bytes},
          {"integer_products", demand.integer_products},
          {"float_products", demand.float_products},
          {"bandwidth_share", ceilings.bandwidth_share(cost)},
          {"arithmetic_share", ceilings.arithmetic_share(cost)}};
}

/// Calls `take(name, cost)` on each operation that ran, and then on their total.
template <class Take>
void for_each_cost(const Profile& profile, const Take& take) {
  for (const auto& [name, cost] : profile.operations) take(name, cost);
  if (profile.total().seconds > 0) take("total", profile.total());
}

Json phase_json(const Profile& profile, const Ceilings& ceilings) {
  Json costs;
  for_each_cost(profile, [&](std::string_view name, const Cost& cost) {
    costs[std::string(name)] = cost_json(cost, profile.total().seconds, ceilings);
  });
  return costs;
}

void print_phase(const std::string& phase, const Profile& profile, const Ceilings& ceilings) {
  const auto percent = [](double share) { return fmt::format("{:.0f}%", 100 * share); };
  std::vector<std::vector<std::string>> table{{phase, "time", "GB/s", "of ceiling", "GMAC/s", "of ceiling"}};
  for_each_cost(profile, [&](std::string_view name, const Cost& cost) {
    const auto rate = [&](double amount) { return fmt::format("{:.1f}", amount / cost.seconds / kGiga); };
    table.push_back({std::string(name), fmt::format("{:.1f}%", 100 * cost.seconds / profile.total().seconds)});
    if (cost.demand.bytes == 0) return;
    table.back().insert(table.back().end(), {rate(cost.demand.bytes), percent(ceilings.bandwidth_share(cost)),
                                             rate(cost.demand.integer_products + cost.demand.float_products),
                                             percent(ceilings.arithmetic_share(cost))});
  });
  if (table.size() == 1) return;
  print_line();
  print_table(table);
}

}  // namespace

Json profile_json(const SpeedSamples& samples, const Ceilings& ceilings) {
  return {{"ceilings",
           {{"read_gbps", ceilings.bytes / kGiga},
            {"integer_gmacs", ceilings.integer_products / kGiga},
            {"float_gmacs", ceilings.float_products / kGiga}}},
          {"prefill", phase_json(samples.prefill_profile, ceilings)},
          {"decode", phase_json(samples.decode_profile, ceilings)}};
}

void print_profile(std::string_view isa, int threads, const SpeedSamples& samples, const Ceilings& ceilings) {
  print_line(fmt::format("\nceilings of {} on {} threads: {:.1f} GB/s, {:.0f} GMAC/s in integers, {:.0f} in floats",
                         isa, threads, ceilings.bytes / kGiga, ceilings.integer_products / kGiga,
                         ceilings.float_products / kGiga));
  print_phase("prefill", samples.prefill_profile, ceilings);
  print_phase("decode", samples.decode_profile, ceilings);
}

}  // namespace lowbit
