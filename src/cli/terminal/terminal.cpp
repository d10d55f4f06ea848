#include "cli/terminal/terminal.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <system_error>
#include <tuple>
#include <utility>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/checksum.h"
#include "base/error.h"
#include "io/key_list.h"
#include "io/printable.h"
#include "os/file_stamp.h"
#include "os/terminal.h"
#include "text/utf8_stream.h"

namespace lowbit {
namespace {

std::atomic<bool> quiet = false;

}  // namespace

std::string escape_controls(std::string_view bytes, std::string_view kept) {
  Utf8Stream stream;
  std::string text = stream.push(bytes);
  text += stream.finish();
  std::string escaped;
  for (std::string_view rest = text; !rest.empty();) {
    const auto control = leading_control(rest);
    if (control && kept.find(rest[0]) == std::string_view::npos) {
      escaped += control->code == '\n' ? "\\n" : fmt::format("\\u{:04x}", control->code);
      rest.remove_prefix(control->bytes);
    } else {
      escaped += rest[0];
      rest.remove_prefix(1);
    }
  }
  return escaped;
}

void print(std::string_view text) {
  static const bool is_terminal = os::is_terminal(os::Stream::output);
  print_styled(is_terminal ? escape_controls(text, "\n\t") : text);
}

void print_styled(std::string_view text) {
  const std::error_code error = os::write(os::Stream::output, text);
  if (error == std::errc::broken_pipe) throw OutputClosed();
  if (error) fail("cannot write to standard output: {}", error.message());
}

void print_line(std::string_view text) {
  print(std::string(text) + '\n');
}

void print_json(const Json& value) {
  print_line(escape_controls(value.dump(-1, ' ', false, Json::error_handler_t::replace)));
}

void print_table(const std::vector<std::vector<std::string>>& cells) {
  std::vector<std::vector<std::string>> rows = cells;
  std::vector<size_t> widths;
  for (auto& row : rows) {
    for (std::string& cell : row) cell = escape_controls(cell);
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += row[i] + std::string(widths[i] + 2 - row[i].size(), ' ');
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_facts(const Json& facts) {
  std::vector<std::vector<std::string>> table;
  for (const auto& fact : facts.items()) {
    const Json& value = fact.value();
    std::string text = value.is_string()  ? value.get<std::string>()
                       : value.is_array() ? fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), " "))
                                          : value.dump();
    table.push_back({fact.key(), std::move(text)});
  }
  print_table(table);
}

void be_quiet() {
  quiet = true;
}

bool is_quiet() {
  return quiet;
}

void print_remark(std::string_view line) {
  std::ignore = os::write(os::Stream::errors, escape_controls(line) + '\n');
}

void print_notice(std::string_view message) {
  if (!quiet) print_remark(fmt::format("lowbit: {}", message));
}

void print_log_line(std::string_view message) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (os::has_room(os::Stream::errors)) print_notice(message);
}

void print_error(std::string_view message) {
  print_remark(fmt::format("lowbit: error: {}", message));
}

double megabytes(uint64_t bytes) {
  return static_cast<double>(bytes) / 1e6;
}

std::string readable_size(uint64_t bytes) {
  const double size = megabytes(bytes);
  return size >= 1000 ? fmt::format("{:.1f} GB", size / 1000) : fmt::format("{:.{}f} MB", size, size < 10 ? 1 : 0);
}

void ProgressBar::draw(std::string_view task, double done, double total, std::string_view unit) {
  constexpr double kSecondsPerFrame = 0.1;
  constexpr size_t kWidth = 16;
  if (quiet || !os::is_terminal(os::Stream::errors) || (drawn_ && since_drawn_.seconds() < kSecondsPerFrame)) return;
  const size_t filled = done < total ? static_cast<size_t>(kWidth * done / total) : kWidth;
  // The task is cut to fit 80 columns, since a line that wraps cannot be drawn over.
  std::ignore = os::write(os::Stream::errors,
                          fmt::format("\r{:.44} [{}{}] {:.0f}/{:.0f} {}\x1b[K", escape_controls(task),
                                      std::string(filled, '='), std::string(kWidth - filled, ' '), done, total, unit));
  drawn_ = true;
  since_drawn_ = {};
}

void ProgressBar::erase() {
  if (drawn_) std::ignore = os::write(os::Stream::errors, "\r\x1b[K");
  drawn_ = false;
}

void TerminalReporter::notice(std::string_view message) {
  waiting_.emplace_back(message);
  if (released_) release();
}

void TerminalReporter::lossy_defaults(std::span<const LossyDefault> defaults) {
  for (const LossyDefault& one : defaults) {
    if (std::ranges::count(lossy_, one.subject, &LossyDefault::subject) == 0) lossy_.push_back(one);
  }
  if (released_) release();
}

void TerminalReporter::print_lossy_defaults() {
  constexpr KeyList kAlreadyTold("told.txt");
  if (lossy_.empty() || quiet) return;
  const std::string line = describe(std::exchange(lossy_, {}));
  if (model_.empty()) return print_notice(line);
  const std::string identity = os::FileStamp::of(model_).value_or(os::FileStamp()).to_string() + line;
  const uint64_t key = Checksum().add(std::as_bytes(std::span(identity))).value();
  if (kAlreadyTold.contains(key)) return;
  print_notice(line);
  kAlreadyTold.set(key, true);
}

void TerminalReporter::progress(std::string_view task, uint64_t done, uint64_t total) {
  if (done == total) {
    bar_.erase();
  } else {
    bar_.draw(task, megabytes(done), megabytes(total), "MB");
  }
}

void TerminalReporter::release() {
  released_ = true;
  bar_.erase();
  for (const std::string& message : waiting_) print_notice(message);
  waiting_.clear();
  print_lossy_defaults();
}

void DownloadReporter::progress(std::string_view file, uint64_t done, uint64_t total) {
  if (file != file_) {
    file_ = file;
    if (!os::is_terminal(os::Stream::errors))
      print_notice(fmt::format("downloading {} ({:.1f} MB)", file, megabytes(total)));
  }
  TerminalReporter::progress(file, done, total);
}

}  // namespace lowbit
