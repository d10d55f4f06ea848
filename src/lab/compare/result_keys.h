#pragma once

#include <string>
#include <vector>

#include "lab/compare/study.h"

namespace lowbit {

/// Spells out what each of a row's measurements depends on. Only speed depends on the machine.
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

/// For Study::build. Two builds of one release may differ in their arithmetic, so it is the program's bytes that count.
/// An Error if they cannot be read.
std::string program_fingerprint();

}  // namespace lowbit
