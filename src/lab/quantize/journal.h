#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <vector>

#include "base/reporter.h"

namespace lowbit {

/// The finished steps of a long run, in a file, so that the same run can go on from there after an interruption.
class Journal {
 public:
  /// Keeps nothing, and so has nothing to replay.
  Journal() = default;
  /// `key` is a hash of all that the steps depend on. A file with the work of a run that had another is an Error.
  Journal(std::filesystem::path path, uint64_t key, Reporter& reporter);

  /// Removes the file if it holds no work.
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  /// The next step's record, if an earlier run finished that step. After the first that it did not, there are no more.
  std::optional<std::vector<std::byte>> replay();
  void record(std::span<const std::byte> bytes);
  /// Removes the file.
  void finish();

 private:
  struct Header {
    uint64_t size;
    uint64_t checksum;  ///< Of the key, the record's place in the file, and its bytes.
  };

  uint64_t checksum_of(std::span<const std::byte> bytes) const;

  std::filesystem::path path_;
  uint64_t key_ = 0;
  std::fstream file_;
  uint64_t place_ = 0;
  uint64_t replayable_ = 0;  ///< The size of the file that the earlier run left; 0 once replaying has ended.
};

}  // namespace lowbit
