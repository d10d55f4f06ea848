#include "model/persistent_autotuner.h"

#include "io/tuning_file.h"

namespace lowbit {
namespace {

constexpr double kSecondsBetweenSaves = 30;

}  // namespace

PersistentAutotuner::PersistentAutotuner(const TuningOptions& options, size_t weight_bytes)
    : PersistentAutotuner(options == TuningOptions{} && weight_bytes >= kLeastWeightBytes, options) {}

PersistentAutotuner::PersistentAutotuner(bool uses_file, const TuningOptions& options)
    : Autotuner(options, uses_file ? read_tuning_file() : Choices{}), uses_file_(uses_file) {}

PersistentAutotuner::~PersistentAutotuner() {
  try {
    if (uses_file_) update_tuning_file(take_new_choices());
  } catch (const std::bad_alloc&) {
    return;  // The next start makes them again.
  }
}

void PersistentAutotuner::save_if_due() {
  if (!uses_file_ || since_saved_.seconds() < kSecondsBetweenSaves) return;
  update_tuning_file(take_new_choices());
  since_saved_ = {};
}

}  // namespace lowbit
