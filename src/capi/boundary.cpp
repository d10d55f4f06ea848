#include "capi/boundary.h"

#include <filesystem>

#include "base/error.h"

namespace lowbit::capi {
namespace {

/// It has a fixed size, since reporting an out-of-memory error must not allocate.
thread_local char last_error[2048];

lowbit_status remember(lowbit_status status, std::string_view message) {
  size_t length = std::min(message.size(), sizeof last_error - 1);
  const auto splits_character = [&] { return length < message.size() && (message[length] & 0xC0) == 0x80; };
  while (length > 0 && splits_character()) --length;
  last_error[message.copy(last_error, length)] = '\0';
  return status;
}

lowbit_status status_of(ErrorCode code) {
  if (code == ErrorCode::out_of_memory) return LOWBIT_OUT_OF_MEMORY;
  return code == ErrorCode::out_of_range ? LOWBIT_BAD_ARGUMENT : LOWBIT_BAD_INPUT;
}

}  // namespace

lowbit_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return remember(refusal.status, refusal.what());
  } catch (const Error& error) {
    return remember(status_of(error.code()), error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return remember(LOWBIT_BAD_INPUT, error.what());
  } catch (const std::bad_alloc&) {
    return remember(LOWBIT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return remember(LOWBIT_INTERNAL_ERROR, error.what());
  } catch (...) {
    return remember(LOWBIT_INTERNAL_ERROR, "an exception of unknown type, perhaps from a callback");
  }
}

size_t at_most(size_t value, size_t limit, std::string_view name) {
  if (value > limit) refuse_argument("{} is {}, and can be at most {}", name, value, limit);
  return value;
}

int thread_count(size_t threads) {
  return static_cast<int>(at_most(threads, 1024, "threads"));
}

size_t parallel_count(size_t parallel) {
  return parallel == 0 ? 16 : at_most(parallel, 1024, "parallel");
}

void check_struct_size(size_t size, std::string_view name) {
  constexpr size_t kLargestStruct = 4096;
  if (size == 0 || size % sizeof(size_t) != 0 || size > kLargestStruct) {
    refuse_argument("the size of {} is {}; set it to sizeof the struct", name, size);
  }
}

void stop_if_cancelled(const lowbit_cancel* cancel) {
  if (is_cancelled(cancel)) throw Refusal(LOWBIT_CANCELLED, "cancelled");
}

void CallbackReporter::notice(std::string_view message) {
  if (on_notice_ != nullptr) on_notice_(user_, std::string(message).c_str());
}

void CallbackReporter::progress(std::string_view task, uint64_t done, uint64_t total) {
  if (on_progress_ != nullptr) on_progress_(user_, std::string(task).c_str(), done, total);
  stop_if_cancelled(cancel_);
}

}  // namespace lowbit::capi

using namespace lowbit::capi;

const char* lowbit_version() {
  return LOWBIT_VERSION;
}

const char* lowbit_last_error() {
  return last_error;
}

void lowbit_free(void* array) {
  std::free(array);
}

lowbit_status lowbit_cancel_create(lowbit_cancel** cancel) {
  return guarded([&] {
    lowbit_cancel*& result = cleared(cancel, "cancel");
    result = new lowbit_cancel;
  });
}

void lowbit_cancel_request(lowbit_cancel* cancel) {
  if (cancel != nullptr) cancel->is_requested = true;
}

void lowbit_cancel_free(lowbit_cancel* cancel) {
  delete cancel;
}
