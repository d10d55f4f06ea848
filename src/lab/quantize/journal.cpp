#include "lab/quantize/journal.h"

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/checksum.h"
#include "base/error.h"

namespace lowbit {
namespace {

constexpr std::string_view kJournalMagic = "lowbit journal\n";

}  // namespace

Journal::Journal(std::filesystem::path path, uint64_t key, Reporter& reporter)
    : path_(std::move(path)), key_(key), place_(kJournalMagic.size()) {
  std::string start(kJournalMagic.size(), '\0');
  const auto length = static_cast<std::streamsize>(start.size());
  if (std::filesystem::exists(path_)) {
    file_.open(path_, std::ios::binary | std::ios::in | std::ios::out);
    file_.read(start.data(), length);
    // A full disk may have cut it short.
    if (!file_.is_open() || !kJournalMagic.starts_with(start.substr(0, file_.gcount())))
      fail("{} is in the way of this run's unfinished work; move it, or name another output", path_.string());
    const uint64_t size = replayable_ = std::filesystem::file_size(path_);
    // The first record is empty, and only shows that the key is the same.
    if (replay()) {
      reporter.notice(fmt::format("going on from the unfinished work in {}", path_.string()));
      return;
    }
    if (size > place_ + sizeof(Header))
      fail("{} holds unfinished work from another model or other options; repeat that command, or remove the file",
           path_.string());
    file_.close();
  }
  file_.open(path_, std::ios::binary | std::ios::out);
  file_ << kJournalMagic;
  record({});
}

Journal::~Journal() {
  std::error_code ignored;
  if (std::filesystem::file_size(path_, ignored) <= kJournalMagic.size() + sizeof(Header))
    std::filesystem::remove(path_, ignored);
}

uint64_t Journal::checksum_of(std::span<const std::byte> bytes) const {
  const uint64_t context[] = {key_, place_};
  return Checksum().add(std::as_bytes(std::span(context))).add(bytes).value();
}

std::optional<std::vector<std::byte>> Journal::replay() {
  Header header{};
  if (place_ + sizeof header <= replayable_ && file_.read(reinterpret_cast<char*>(&header), sizeof header) &&
      header.size <= replayable_ - place_ - sizeof header) {
    std::vector<std::byte> bytes(header.size);
    file_.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
    if (checksum_of(bytes) == header.checksum) {
      place_ += sizeof header + bytes.size();
      return bytes;
    }
  }
  replayable_ = 0;
  file_.clear();
  return std::nullopt;
}

void Journal::record(std::span<const std::byte> bytes) {
  if (path_.empty()) return;
  const Header header{bytes.size(), checksum_of(bytes)};
  file_.seekp(static_cast<std::streamoff>(place_));
  file_.write(reinterpret_cast<const char*>(&header), sizeof header);
  file_.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  if (!file_.flush()) fail("cannot write {}: {}", path_.string(), std::generic_category().message(errno));
  place_ += sizeof header + bytes.size();
}

void Journal::finish() {
  if (path_.empty()) return;
  file_.close();
  std::filesystem::remove(path_);
}

}  // namespace lowbit
