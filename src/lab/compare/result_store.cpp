#include "lab/compare/result_store.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/checksum.h"
#include "base/error.h"
#include "io/text_file.h"
#include "lab/compare/measurement.h"

namespace lowbit {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Noise, signal, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Histogram, counts, peak)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Footprint, bytes, bits_per_weight, weight_format, head_format, kv_bytes_per_token)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TextResult, footprint, kl, loss, agreement, noise, histograms, notices)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SpeedResult, prefill, decode)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TaskResult, correct, correct_norm)

ResultStore::ResultStore(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error)
    fail("cannot keep results in {}: {}; set LOWBIT_CACHE to another folder", folder_.string(), error.message());
}

std::filesystem::path ResultStore::path_of(const std::string& key) const {
  return folder_ / (fingerprint(key) + ".result");
}

// A file is a line of JSON after a line with its fingerprint.
template <class Result>
std::optional<Result> ResultStore::load(const std::string& key) const {
  if (!std::filesystem::is_regular_file(path_of(key))) return std::nullopt;
  const std::string text = read_file(path_of(key));
  const std::string body = text.substr(text.find('\n') + 1);
  if (!text.starts_with(fingerprint(body))) return std::nullopt;
  try {
    return nlohmann::json::parse(body).get<Result>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

template <class Result>
void ResultStore::save(const std::string& key, const Result& result) const {
  const std::string body = nlohmann::json(result).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  AtomicFile file(path_of(key));
  file.write(fingerprint(body) + '\n' + body);
  file.commit();
}

template std::optional<TextResult> ResultStore::load(const std::string&) const;
template std::optional<SpeedResult> ResultStore::load(const std::string&) const;
template std::optional<TaskResult> ResultStore::load(const std::string&) const;
template void ResultStore::save(const std::string&, const TextResult&) const;
template void ResultStore::save(const std::string&, const SpeedResult&) const;
template void ResultStore::save(const std::string&, const TaskResult&) const;

std::string fingerprint(std::string_view text) {
  return fmt::format("{:016x}", Checksum().add(std::as_bytes(std::span(text))).value());
}

}  // namespace lowbit
