#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <lowbit.h>

#include "base/float_mode.h"
#include "base/reporter.h"

struct lowbit_cancel {
  std::atomic<bool> is_requested = false;
};

// Argument checks and exception handling that all C API functions share.
namespace lowbit::capi {

/// An exception that carries a lowbit_status. It is not a runtime_error, so layers that recover from those ignore it.
class Refusal : public std::logic_error {
 public:
  Refusal(lowbit_status code, const std::string& message) : std::logic_error(message), status(code) {}

  lowbit_status status;
};

template <class... Args>
[[noreturn]] void refuse_argument(fmt::format_string<Args...> message, Args&&... args) {
  throw Refusal(LOWBIT_BAD_ARGUMENT, fmt::format(message, std::forward<Args>(args)...));
}

/// Call it in a catch block. Maps the current exception to a status, and sets this thread's lowbit_last_error.
lowbit_status status_of_exception() noexcept;

template <class Body>
lowbit_status guarded(const Body& body) noexcept {
  const StandardFloatMode mode;
  try {
    body();
    return LOWBIT_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse_argument("{} is null", name);
  return pointer;
}

/// Checks an output pointer and zeroes its target, so that a failure leaves nothing to free.
template <class T>
T& cleared(T* pointer, std::string_view name) {
  return *required(pointer, name) = T{};
}

/// Checks a caller's array, [rows, columns]. It may be null only if it is empty.
template <class T>
std::span<T> array_of(T* values, size_t rows, size_t columns, std::string_view name) {
  if (columns != 0 && rows > PTRDIFF_MAX / sizeof(T) / columns) refuse_argument("{} is too large to exist", name);
  return {rows * columns == 0 ? values : required(values, name), rows * columns};
}

template <class T>
std::span<T> array_of(T* values, size_t count, std::string_view name) {
  return array_of(values, count, 1, name);
}

inline std::string text_or_empty(const char* text) {
  return text != nullptr ? text : "";
}

size_t at_most(size_t value, size_t limit, std::string_view name);
int thread_count(size_t threads);
/// The most replies that share a step. 0 gives the default.
size_t parallel_count(size_t parallel);

void check_struct_size(size_t size, std::string_view name);

/// Copies a caller's struct from any release. Members that the caller lacks keep their values in `known`, and members
/// that this release lacks must be zero.
template <class Struct>
Struct read_struct(const Struct* given, std::string_view name, Struct known = {}) {
  if (given == nullptr) return known;
  check_struct_size(given->size, name);
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->size);
  if (bytes.find_first_not_of('\0', sizeof known) != std::string_view::npos) {
    refuse_argument("{} sets a member that lowbit {} does not have", name, lowbit_version());
  }
  std::memcpy(&known, given, std::min(given->size, sizeof known));
  return known;
}

/// Writes as much of a struct as the caller's release has. Members that this release lacks become zero.
template <class Struct>
void write_struct(Struct known, Struct* wanted, std::string_view name) {
  known.size = required(wanted, name)->size;
  check_struct_size(known.size, name);
  std::memset(wanted, 0, known.size);
  std::memcpy(wanted, &known, std::min(known.size, sizeof known));
}

/// Returns a zero-terminated copy, which the caller frees with lowbit_free.
template <class T>
T* hand_over(std::span<const T> values) {
  auto* copy = static_cast<T*>(std::calloc(values.size() + 1, sizeof(T)));
  if (copy == nullptr) throw std::bad_alloc();
  std::copy(values.begin(), values.end(), copy);
  return copy;
}

inline bool is_cancelled(const lowbit_cancel* cancel) {
  return cancel != nullptr && cancel->is_requested;
}

void stop_if_cancelled(const lowbit_cancel* cancel);

class CallbackReporter : public Reporter {
 public:
  CallbackReporter(void* user, lowbit_notice_callback on_notice, lowbit_progress_callback on_progress = nullptr,
                   const lowbit_cancel* cancel = nullptr)
      : user_(user), on_notice_(on_notice), on_progress_(on_progress), cancel_(cancel) {}

  void notice(std::string_view message) override;
  /// Ends the task if it has been cancelled.
  void progress(std::string_view task, uint64_t done, uint64_t total) override;
  void waiting() override { stop_if_cancelled(cancel_); }

 private:
  void* user_;
  lowbit_notice_callback on_notice_;
  lowbit_progress_callback on_progress_;
  const lowbit_cancel* cancel_;
};

}  // namespace lowbit::capi
