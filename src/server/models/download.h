#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/reporter.h"
#include "server/models/model_catalog.h"

namespace lowbit {

/// Downloads a model from the hub on a thread of its own, and then offers it. Destroying it stops the download, which
/// a later one resumes. The catalog must outlive it.
class Download : private Reporter {
 public:
  struct Progress {
    std::string file;  ///< Empty until the first large one.
    uint64_t done = 0;
    uint64_t total = 0;
    bool has_ended = false;
    std::exception_ptr error{};
  };

  Download(const std::string& name, ModelCatalog& catalog);
  ~Download() override;

  /// Returns early if the download ends.
  Progress wait(std::chrono::milliseconds timeout);

 private:
  void progress(std::string_view task, uint64_t done, uint64_t total) override;
  void waiting() override;

  std::atomic<bool> is_cancelled_ = false;
  std::mutex mutex_;
  std::condition_variable has_ended_;
  Progress progress_;
  std::future<void> thread_;
};

}  // namespace lowbit
