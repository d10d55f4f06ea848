#include "base/thread_sets.h"

#include <algorithm>
#include <cmath>

#include "os/cores.h"

namespace lowbit {
namespace {

/// Fewer threads than this seldom use up the memory's bandwidth.
constexpr int kSmallestHalf = 8;
/// The longest tick of the kernel's scheduler, in seconds.
constexpr double kLongestTick = 0.01;

/// Caps `threads` at a quota. One extra thread can use the quota's fractional CPU, but spends some of the quota on
/// waiting, so it is added only if over a tenth of the quota would otherwise be lost.
int within_quota(int threads, std::optional<double> quota) {
  if (!quota || threads <= *quota) return threads;
  const double whole = std::floor(*quota);
  return static_cast<int>(whole) + int{whole < 0.9 * *quota};
}

int total_cores(std::span<const os::CoreClass> classes) {
  int cores = 0;
  for (const os::CoreClass& one : classes) cores += one.cores;
  return std::max(cores, 1);
}

/// A set of `threads` threads. It is pinned to the fastest core classes if they have exactly that many cores.
ThreadSet thread_set_of(std::span<const os::CoreClass> classes, int threads) {
  ThreadSet fastest;
  for (size_t index = 0; index + 1 < classes.size(); ++index) {
    fastest.threads += classes[index].cores;
    fastest.cpus.insert(fastest.cpus.end(), classes[index].cpus.begin(), classes[index].cpus.end());
    fastest.is_uneven = index > 0;
    if (fastest.threads == threads) return fastest;
  }
  return {.threads = threads, .is_uneven = classes.size() > 1};
}

/// The candidates for decode: all threads, then without each slowest class in turn, then halves of a large count. None
/// has under a quarter of `budget`.
std::vector<ThreadSet> candidate_thread_sets(std::span<const os::CoreClass> classes, int budget) {
  std::vector<ThreadSet> thread_sets = {thread_set_of(classes, budget)};
  const auto add = [&](int threads) {
    const bool is_worth_trying = threads < thread_sets.back().threads && 4 * threads >= budget;
    if (is_worth_trying) thread_sets.push_back(thread_set_of(classes, threads));
    return is_worth_trying;
  };
  int cores = total_cores(classes);
  for (size_t index = classes.size(); index-- > 1;) add(cores -= classes[index].cores);
  for (int half = thread_sets.back().threads / 2; half >= kSmallestHalf && add(half);) half /= 2;
  return thread_sets;
}

/// The candidates for a requested count. If it oversubscribes the CPUs, one thread per core is tried too.
std::vector<ThreadSet> requested_thread_sets(std::span<const os::CoreClass> classes, int threads) {
  int cpus = 0;
  for (const os::CoreClass& one : classes) cpus += std::max(one.cores, static_cast<int>(one.cpus.size()));
  std::vector<ThreadSet> thread_sets = {thread_set_of(classes, threads)};
  if (threads > cpus) thread_sets.push_back(thread_set_of(classes, total_cores(classes)));
  return thread_sets;
}

}  // namespace

ThreadSets::ThreadSets(std::span<const os::CoreClass> classes, std::optional<double> quota, int threads,
                       int prefill_threads)
    : quota_(quota) {
  const int usual = within_quota(threads > 0 ? threads : total_cores(classes), quota);
  prefill_ = thread_set_of(classes, prefill_threads > 0 ? within_quota(prefill_threads, quota) : usual);
  decode_ = threads > 0 ? requested_thread_sets(classes, usual) : candidate_thread_sets(classes, usual);
  // Decode spends so long in barriers that the extra thread for a fractional quota may slow it down.
  const bool has_one_fewer = decode_.size() > 1 && decode_[1].threads == usual - 1;
  if (quota && usual > std::max(*quota, 1.0) && !has_one_fewer) {
    decode_.insert(decode_.begin() + 1, thread_set_of(classes, usual - 1));
  }
  everyone_ = thread_set_of(classes, std::max({threads, prefill_threads, usual}));
}

const ThreadSet& ThreadSets::best_for(size_t rows) const {
  return rows > kMostDecodeRows ? prefill_ : decode_[best_[rows - 1]];
}

double ThreadSets::sustained_seconds(const ThreadSet& thread_set, double seconds, double cpu_seconds) const {
  if (!quota_) return seconds;
  // A quota lets a few steps run at full speed, and throttles the process later. The other threads' CPU time may lag by
  // a tick, which is longer than a short step; but they spin, so each uses about as much as the caller.
  const double spent = std::min(thread_set.threads * seconds, cpu_seconds + (thread_set.threads - 1) * kLongestTick);
  return std::max(seconds, spent / *quota_);
}

int default_thread_count() {
  return ThreadSets(os::core_classes(), os::cpu_quota()).size();
}

}  // namespace lowbit
