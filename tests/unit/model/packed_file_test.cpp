#include <cstdint>
#include <string>
#include <vector>

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "io/checkpoint.h"
#include "io/text_file.h"
#include "kernels/isa.h"
#include "model/context.h"
#include "model/model.h"
#include "support/errors.h"
#include "support/temp_folder.h"

namespace lowbit {
namespace {

constexpr const char* kFile = LOWBIT_TEST_DATA "/packed/v1-gguf.lowbit";

/// The checkpoint is gone before the model runs.
template <class Open>
std::vector<float> logits_of(Open open, std::string_view isa) {
  ThreadPool pool(1);
  Reporter reporter;
  const Model model(open(), {.isa = std::string(isa)}, pool, reporter);
  Context context(model, pool);
  std::vector<Row> rows(40);
  for (size_t at = 0; at < rows.size(); ++at) rows[at] = {0, at, static_cast<Token>(at), true};
  context.step(std::span(rows).first(rows.size() - 1));
  const std::span<const float> logits = context.step(std::span(rows).last(1));
  return {logits.begin(), logits.end()};
}

Checkpoint open_part(const std::filesystem::path& path, uint64_t offset, uint64_t length) {
  const int descriptor = open(path.c_str(), O_RDONLY);
  struct Closer {
    int number;
    ~Closer() { close(number); }
  } const closer{descriptor};
  return {descriptor, offset, length};
}

TEST(PackedFile, RunsFromAnyOffsetOfADescriptor) {
  const std::string bytes = read_file(kFile);
  const std::vector<float> expected = logits_of([] { return Checkpoint(kFile); }, "portable");
  const TempFolder folder;
  for (const size_t offset : {0, 1, 4, 4096, 16388}) {
    const auto bundle = folder.write("app.apk", std::string(offset, 'x') + bytes + "the next asset");
    for (const Isa* isa : available_isas()) {
      EXPECT_EQ(logits_of([&] { return open_part(bundle, offset, bytes.size()); }, isa->name), expected) << offset;
    }
  }
}

TEST(PackedFile, RefusesAWrongOffsetOrLength) {
  const uint64_t size = std::filesystem::file_size(kFile);
  EXPECT_NE(error_of([&] { open_part(kFile, 0, size - 1); }).find("truncated"), std::string::npos);
  EXPECT_NE(error_of([&] { open_part(kFile, 0, size + 1); }).find("truncated"), std::string::npos);
  EXPECT_NE(error_of([&] { open_part(kFile, 4, size - 4); }).find("not a packed file"), std::string::npos);
}

}  // namespace
}  // namespace lowbit
