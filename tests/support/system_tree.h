#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "support/temp_folder.h"

namespace lowbit {

/// A made-up root, for the files of /sys and /proc.
class SystemTree {
 public:
  const std::filesystem::path& path() const { return folder_.path(); }

  /// As one line.
  template <class Value>
  void write(const std::string& name, const Value& value) const {
    std::filesystem::create_directories((path() / name).parent_path());
    std::ofstream(path() / name) << value << '\n';
  }

 private:
  TempFolder folder_;
};

}  // namespace lowbit
