#include "io/json.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/printable.h"

namespace lowbit {
namespace {

/// Builds a value from the parser's events. The library's own builder searches an ordered object for every key that
/// it adds, which takes minutes on a vocabulary.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(std::string_view text, std::string_view origin, const JsonOptions& options)
      : text_(text), origin_(origin), options_(options) {}

  Json take_result() { return std::move(levels_[0].values[0]); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*spelling*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& value) override { return add(value); }

  bool start_array(size_t /*size*/) override { return descend(); }
  bool end_array() override { return add(ascend().values); }

  bool start_object(size_t /*size*/) override { return descend(); }
  bool key(string_t& name) override {
    count_value();
    levels_.back().keys.push_back(name);
    return true;
  }
  bool end_object() override { return add(to_object(ascend())); }

  bool parse_error(size_t bytes_read, const std::string& /*token*/, const Json::exception& /*error*/) override {
    throw JsonSyntaxError(fmt::format("{} {}", origin_, fault_after(bytes_read)));
  }

 private:
  /// An array or object that is still open.
  struct Level {
    std::vector<std::string> keys{};
    Json::array_t values{};
    size_t values_before = 0;
  };

  std::string fault_after(size_t bytes_read) const {
    if (bytes_read > text_.size()) return "is truncated: its JSON ends early";
    const size_t at = std::max<size_t>(bytes_read, 1) - 1;
    const auto line = std::count(text_.begin(), text_.begin() + at, '\n') + 1;
    const std::string_view rest = text_.substr(at, 20);
    if (rest.starts_with("Infinity") || rest.starts_with("NaN")) {
      return fmt::format("has Infinity or NaN on line {}, which JSON does not allow; write a finite number", line);
    }
    return fmt::format("is not valid JSON: check line {}, at or before '{}'", line,
                       printable(rest.substr(0, rest.find('\n', 1))));
  }

  static Json to_object(Level level) {
    Json result = Json::object();
    auto& members = result.get_ref<Json::object_t&>();
    members.reserve(level.keys.size());
    std::unordered_map<std::string_view, Json*> slots(level.keys.size());
    for (size_t i = 0; i < level.keys.size(); ++i) {
      Json*& slot = slots[level.keys[i]];
      if (slot == nullptr) slot = &members.emplace_back(level.keys[i], nullptr).second;
      *slot = std::move(level.values[i]);
    }
    return result;
  }

  void count_value() {
    if (++values_ > options_.most_values)
      fail("{} is too large: the limit is {} keys and values", origin_, options_.most_values);
  }

  /// The first level holds the root, and the second its members.
  bool is_in_emptied_member() const {
    if (options_.emptied.empty() || levels_.size() != 3 || levels_[1].keys.empty()) return false;
    return levels_[1].keys.back() == options_.emptied;
  }

  bool add(Json value) {
    count_value();
    levels_.back().values.push_back(std::move(value));
    if (is_in_emptied_member()) {
      values_ = levels_.back().values_before;
      levels_.back() = {.values_before = values_};
    }
    return true;
  }

  bool descend() {
    if (levels_.size() > kMaxJsonDepth) fail("{} is nested too deeply: the limit is {} levels", origin_, kMaxJsonDepth);
    levels_.push_back({.values_before = values_});
    return true;
  }

  Level ascend() {
    Level level = std::move(levels_.back());
    levels_.pop_back();
    return level;
  }

  std::string_view text_;
  std::string_view origin_;
  JsonOptions options_;
  std::vector<Level> levels_ = std::vector<Level>(1);
  size_t values_ = 0;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view origin, const JsonOptions& options) {
  Builder builder(text, origin, options);
  Json::sax_parse(text.begin(), text.end(), &builder);
  return builder.take_result();
}

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

}  // namespace lowbit
