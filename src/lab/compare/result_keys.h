#pragma once

#include <string>
#include <vector>

#include "lab/compare/study.h"

namespace lowbit {

/// Builds the cache keys of a row's measurements from all that each depends on. Only speed depends on the machine.
class ResultKeys {
 public:
  ResultKeys(const Study& study, const Checkpoint& checkpoint, int threads);

  struct Keys {
    std::string text;
    std::string speed;
    std::vector<std::string> tasks{};
  };

  Keys of(const Variant& variant, bool is_baseline) const;

 private:
  std::string model_;
  std::string shared_;
  std::string text_;
  std::string speed_;
  std::string calibration_;
  std::vector<std::string> tasks_;
};

/// A hash of the executable, for Study::build, since two builds of one release may differ in their arithmetic. An Error
/// if it cannot be read.
std::string program_fingerprint();

}  // namespace lowbit
