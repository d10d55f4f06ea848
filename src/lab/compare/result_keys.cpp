#include "lab/compare/result_keys.h"

#include <fmt/ranges.h>

#include "base/checksum.h"
#include "base/mapped_file.h"
#include "io/checkpoint_fingerprint.h"
#include "kernels/isa.h"
#include "lab/compare/result_store.h"
#include "os/process.h"

namespace lowbit {

ResultKeys::ResultKeys(const Study& study, const Checkpoint& checkpoint, int threads)
    : model_(fmt::format("{} {}", study.build, checkpoint_fingerprint(checkpoint))),
      shared_("head " + study.shared.formats.head),
      text_("text " + fingerprint(fmt::format("{}", study.windows.windows))),
      speed_(fmt::format("speed {} {} {}", isa_named(study.shared.formats.isa).name, threads, study.batch)) {
  for (const auto& [pattern, format] : study.shared.formats.tensors) shared_ += fingerprint(pattern) + format;
  if (study.calibration) {
    calibration_ = fmt::format("{} {} {} {}", fingerprint(study.calibration->text.value_or("")),
                               study.calibration->tokens, study.shared.alpha.value_or(-1), study.shared.rank);
  }
  for (const PosedTask& task : study.tasks) {
    std::string items;
    for (const TaskItem& item : task.items) {
      items += fmt::format("{} {} {} {}", fingerprint(item.text), item.choices, item.label, fingerprint(item.answer));
    }
    tasks_.push_back(fmt::format("task {} {}", static_cast<int>(task.form), fingerprint(items)));
  }
}

ResultKeys::Keys ResultKeys::of(const Variant& variant, bool is_baseline) const {
  std::string row = fmt::format("{} {} {} {} ", model_, variant.name(), is_baseline ? "baseline" : shared_,
                                variant.needs_calibration() ? calibration_ : "");
  if (!variant.file.empty()) row += std::to_string(checkpoint_fingerprint(Checkpoint(variant.file)));
  Keys keys{row + text_, row + speed_};
  for (const std::string& task : tasks_) keys.tasks.push_back(row + task);
  return keys;
}

std::string program_fingerprint() {
  const MappedFile program(os::program_path());
  return std::to_string(Checksum().add(program.bytes()).value());
}

}  // namespace lowbit
