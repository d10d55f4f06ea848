#include "server/models/download.h"

#include <stdexcept>

#include "engine/download_check.h"
#include "server/deep_thread.h"

namespace lowbit {

Download::Download(const std::string& name, ModelCatalog& catalog) {
  thread_ = start_deep_thread([this, name, &catalog] {
    std::exception_ptr error;
    try {
      catalog.offer(OfferedModel::describe(name, name, pull_model(name, download_check(ModelUse::run), *this)));
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    progress_.has_ended = true;
    progress_.error = error;
    has_ended_.notify_all();
  });
}

Download::~Download() {
  is_cancelled_ = true;
  thread_.wait();
}

Download::Progress Download::wait(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  has_ended_.wait_for(lock, timeout, [&] { return progress_.has_ended; });
  return progress_;
}

void Download::progress(std::string_view task, uint64_t done, uint64_t total) {
  waiting();
  const std::scoped_lock lock(mutex_);
  progress_ = {std::string(task), done, total};
}

void Download::waiting() {
  // No Error, since the hub's client would recover from one.
  if (is_cancelled_) throw std::logic_error("the download was cancelled");
}

}  // namespace lowbit
