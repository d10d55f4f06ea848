#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <thread>
#include <utility>

#include "os/process.h"

namespace lowbit {

/// Parsing a model or a request, and rendering a template, recurse as deeply as they do on a main thread.
constexpr size_t kDeepStackBytes = size_t{8} << 20;

/// Runs `work` on a thread with an 8 MB stack; std::thread gives 512 KB on macOS. The future is ready when it ends.
inline std::future<void> start_deep_thread(std::function<void()> work) {
  const auto ended = std::make_shared<std::promise<void>>();
  std::future<void> future = ended->get_future();
  os::start_thread(kDeepStackBytes, [work = std::move(work), ended] {
    work();
    ended->set_value();
  });
  return future;
}

}  // namespace lowbit
