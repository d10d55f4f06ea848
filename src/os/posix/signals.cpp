#include "os/signals.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "os/posix/errors.h"
#include "os/process.h"

namespace lowbit::os {
namespace {

/// Little is safe in a signal handler, so a handler sends the signal's number to a thread that waits.
class SignalPipe {
 public:
  void open() {
    if (pipe(ends_.data()) != 0) throw std::system_error(last_error(), "cannot make a pipe");
    // If the process was started with a standard stream closed, the pipe has taken its number.
    for (int& end : ends_) close(std::exchange(end, fcntl(end, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
  }

  void send(int number) const { [[maybe_unused]] const ssize_t written = ::write(ends_[1], &number, sizeof number); }

  /// 0 if the pipe is broken.
  int receive() const {
    int number = 0;
    while (::read(ends_[0], &number, sizeof number) < 0 && errno == EINTR) continue;
    return number;
  }

 private:
  std::array<int, 2> ends_{};
};

SignalPipe terminations;
SignalPipe first_stop_request;
std::atomic<int> stop_request_count = 0;
std::atomic<bool>* interrupt_flag = nullptr;

}  // namespace

void clean_up_on_termination(void (*clean_up)()) {
  // The usual stack of 8 MB would count against a limit on memory.
  constexpr size_t kStackBytes = size_t{256} * 1024;
  terminations.open();
  start_thread(kStackBytes, [clean_up] {
    const int number = terminations.receive();
    if (number == 0) return;
    clean_up();
    // A shell stops its script only if the child died of the signal.
    std::signal(number, SIG_DFL);
    std::raise(number);
  });
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, [](int caught) { terminations.send(caught); }) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

void catch_interrupts(std::atomic<bool>& flag) {
  interrupt_flag = &flag;
  // Without SA_RESTART, so that a wait for input ends too.
  struct sigaction action = {};
  action.sa_handler = [](int) { *interrupt_flag = true; };
  sigaction(SIGINT, &action, nullptr);
}

void catch_stop_requests() {
  first_stop_request.open();
  for (const int number : {SIGTERM, SIGINT}) {
    std::signal(number, [](int caught) {
      if (++stop_request_count == 1) first_stop_request.send(caught);
    });
  }
}

int stop_requests() {
  return stop_request_count;
}

void wait_for_stop_request() {
  first_stop_request.receive();
}

}  // namespace lowbit::os
