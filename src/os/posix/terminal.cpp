#include "os/terminal.h"

#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "os/posix/errors.h"

namespace lowbit::os {
namespace {

int descriptor_of(Stream stream) {
  return stream == Stream::input ? STDIN_FILENO : stream == Stream::output ? STDOUT_FILENO : STDERR_FILENO;
}

}  // namespace

bool is_terminal(Stream stream) {
  return isatty(descriptor_of(stream)) != 0;
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

std::error_code write(Stream stream, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_of(stream), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return last_error();
    if (written > 0) bytes.remove_prefix(written);
  }
  return {};
}

bool has_room(Stream stream) {
  pollfd output{.fd = descriptor_of(stream), .events = POLLOUT, .revents = 0};
  return poll(&output, 1, 0) == 1 && output.revents == POLLOUT;
}

InputKind input_kind() {
  struct stat status = {};
  if (fstat(STDIN_FILENO, &status) != 0) return InputKind::other;
  if (S_ISREG(status.st_mode)) return status.st_size > 0 ? InputKind::file : InputKind::empty_file;
  return S_ISFIFO(status.st_mode) ? InputKind::pipe : InputKind::other;
}

int read_input_byte() {
  std::clearerr(stdin);
  const int byte = std::getchar();
  if (byte != EOF) return byte;
  return std::ferror(stdin) != 0 ? kInputInterrupted : kInputEnded;
}

void read_ctrl_c_as_a_key() {
  termios mode{};
  if (tcgetattr(STDIN_FILENO, &mode) != 0) return;
  mode.c_cc[VINTR] = _POSIX_VDISABLE;
  tcsetattr(STDIN_FILENO, TCSANOW, &mode);
}

}  // namespace lowbit::os
