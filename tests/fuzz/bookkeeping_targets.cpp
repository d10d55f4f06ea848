// The files that lowbit writes for its own later use. A crash or a full disk can leave any bytes in them.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/running_models.h"
#include "convert/cache_entries.h"
#include "formats/format.h"
#include "fuzz/harness.h"
#include "fuzz/targets.h"
#include "io/key_list.h"
#include "io/text_file.h"
#include "io/tuning_file.h"
#include "lab/quantize/journal.h"
#include "lab/quantize/rows_record.h"
#include "ops/autotuner.h"

namespace lowbit::fuzz {
namespace {

constexpr uint64_t kJournalKey = 1;

/// The bytes of the resume journal that `quantize` leaves when it is interrupted after writing these records.
std::string journal_of(std::span<const std::string_view> records) {
  const std::filesystem::path path = write_folder({}, {}) / "run.resume";
  Reporter silent;
  Journal journal(path, kJournalKey, silent);
  for (const std::string_view record : records) journal.record(std::as_bytes(std::span(record)));
  return read_file(path);
}

/// Overwrites the folder's one file without naming it, since lowbit chose the name.
void replace_only_file_in(const std::filesystem::path& folder, std::string_view contents) {
  const std::filesystem::path file = std::filesystem::directory_iterator(folder)->path();
  scratch().write(file.lexically_relative(scratch().path()).string(), contents);
}

}  // namespace

/// The first section of the input damages a journal that holds the other sections as records. Its byte 0 is how many
/// bytes to cut from the end, byte 1 is an offset, and the rest overwrites the file at that offset.
void journal(std::string_view input) {
  const auto sections = sections_of(input, 2);
  const auto records = std::span(sections).subspan(1);
  std::string file = journal_of(records);
  if (const std::string_view damage = sections[0]; damage.size() >= 2) {
    file.resize(file.size() - std::min<size_t>(file.size(), static_cast<uint8_t>(damage[0])));
    file.replace(std::min<size_t>(file.size(), static_cast<uint8_t>(damage[1])), damage.size() - 2, damage.substr(2));
  }

  Reporter silent;
  Journal resumed(scratch().write("run.resume", file), kJournalKey, silent);
  for (const std::string_view written : records) {
    const std::optional<std::vector<std::byte>> replayed = resumed.replay();
    require(replayed || !sections[0].empty(), "an undamaged journal replays every record");
    if (!replayed) return;
    require(std::ranges::equal(*replayed, std::as_bytes(std::span(written))), "a damaged record is never replayed");
    refusable([&] { touch(RowsRecord(*replayed).take({.rows = 2, .columns = 32}, format_named("q4_0")).bytes); });
  }
}

/// The input's sections become the tuning file, a `KeyList`, an entry for `ps` and a packed copy's .source file.
/// Damage to any of these must not cause an error.
void cache_files(std::string_view input) {
  const auto sections = sections_of(input, 4);
  const std::filesystem::path& folder = write_folder({}, {});
  setenv("LOWBIT_CACHE", folder.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  const bool is_read = refusable([&] {
    update_tuning_file({{"ours", "first"}});
    replace_only_file_in(folder, sections[0]);
    update_tuning_file({{"ours", "second"}});
    Autotuner autotuner({}, read_tuning_file());
    require(autotuner.race("ours", {{"first"}, {"second"}}).leader() == 1, "a new choice is kept");
    require(autotuner.race("theirs", {{"first"}, {"second"}}).leader() < 2, "the leader is a candidate");

    scratch().write("keys.txt", sections[1]);
    constexpr KeyList kKeys("keys.txt");
    kKeys.set(7, true);
    require(kKeys.contains(7), "a new key is kept");

    const RunningEntry entry("model", 1);
    replace_only_file_in(folder / "running", sections[2]);
    require(running_models().size() <= 1, "an entry is one model");

    scratch().write("a--b--q8_0-tile8-0123456789abcdef.lowbit", "");
    scratch().write("a--b--q8_0-tile8-0123456789abcdef.source", sections[3]);
    require(list_cache().at(0).source().string().size() <= sections[3].size(), "a source's path is in its record");
  });
  require(is_read, "a damaged file in the cache stops nothing");
}

}  // namespace lowbit::fuzz
