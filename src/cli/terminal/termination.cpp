#include "cli/terminal/termination.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/error.h"
#include "base/partial_output.h"

namespace lowbit {
namespace {

/// Removing a folder is not safe in a signal handler, so the handler sends the signal's number to a thread.
std::array<int, 2> termination_pipe;

void forward_signal(int number) {
  [[maybe_unused]] const ssize_t written = write(termination_pipe[1], &number, sizeof number);
}

void* await_termination(void* /*argument*/) {
  int number = 0;
  while (read(termination_pipe[0], &number, sizeof number) != sizeof number) {
    if (errno != EINTR) return nullptr;
  }
  discard_partials_for_exit();
  // A shell stops its script only if the child died of the signal.
  std::signal(number, SIG_DFL);
  std::raise(number);
  return nullptr;
}

/// Not a std::thread, whose stack of 8 MB would count against a limit on memory.
void start_waiting_thread() {
  constexpr size_t kStackBytes = size_t{256} * 1024;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, await_termination, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) fail("cannot start a thread; too many are running");
}

}  // namespace

void discard_partials_on_termination() {
  if (pipe(termination_pipe.data()) != 0) fail("cannot make a pipe; too many files are open");
  // If the process was started with a standard stream closed, the pipe has taken its number.
  for (int& end : termination_pipe) close(std::exchange(end, fcntl(end, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
  start_waiting_thread();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, forward_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

}  // namespace lowbit
