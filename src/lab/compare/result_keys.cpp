#include "lab/compare/result_keys.h"

#include <filesystem>

#include <fmt/ranges.h>
#if defined(__APPLE__)
#include <mach-o/dyld.h>
#endif

#include "base/mapped_file.h"
#include "io/mapped_checksum.h"
#include "kernels/isa.h"
#include "lab/compare/result_store.h"

namespace lowbit {
namespace {

/// A hash of a model's weights, settings and tokenizer, which does not depend on its path.
std::string model_fingerprint(const Checkpoint& checkpoint) {
  std::string parts;
  for (const std::string& name : checkpoint.file_names()) {
    parts += name + fingerprint(checkpoint.read_bytes(name).value_or(""));
  }
  Checksum checksum;
  const bool is_file = std::filesystem::is_regular_file(checkpoint.path());
  if (is_file) {
    const MappedFile file(checkpoint.path());
    add_mapped(checksum, file.bytes(), file);
  }
  if (!is_file || checkpoint.gguf_headers().size() > 1) {
    for (const Tensor& tensor : checkpoint.tensors()) {
      parts += tensor.name + tensor.type_name;
      add_mapped(checksum, tensor.bytes, checkpoint);
    }
  }
  return fingerprint(parts + std::to_string(checksum.value()));
}

std::string program_path() {
#if defined(__APPLE__)
  char path[4096];
  uint32_t size = sizeof path;
  return _NSGetExecutablePath(path, &size) == 0 ? path : "";
#else
  return "/proc/self/exe";
#endif
}

}  // namespace

ResultKeys::ResultKeys(const Study& study, const Checkpoint& checkpoint, int threads)
    : model_(fmt::format("{} {}", study.build, model_fingerprint(checkpoint))),
      shared_("head " + study.shared.formats.head),
      text_("text " + fingerprint(fmt::format("{}", study.windows.windows))),
      speed_(fmt::format("speed {} {} {}", isa_named(study.shared.formats.isa).name, threads, study.batch)) {
  for (const auto& [pattern, format] : study.shared.formats.tensors) shared_ += fingerprint(pattern) + format;
  if (study.calibration) {
    calibration_ = fmt::format("{} {} {} {}", fingerprint(study.calibration->text), study.calibration->tokens,
                               study.shared.alpha.value_or(-1), study.shared.rank);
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
  const std::string row = fmt::format("{} {} {} {} ", model_, variant.name(), is_baseline ? "baseline" : shared_,
                                      variant.needs_calibration() ? calibration_ : "");
  Keys keys{row + text_, row + speed_};
  for (const std::string& task : tasks_) keys.tasks.push_back(row + task);
  return keys;
}

std::string program_fingerprint() {
  const MappedFile program(program_path());
  return std::to_string(Checksum().add(program.bytes()).value());
}

}  // namespace lowbit
