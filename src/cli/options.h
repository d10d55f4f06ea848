#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lowbit {

/// A command line that makes no sense, whatever the files hold. It ends the program with status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a command takes. `names` lists spellings, as in "-t,--threads"; one without a dash is positional.
/// Targets must outlive the parsing. A later value of a setting replaces an earlier one.
class Options {
 public:
  struct Option {
    std::string names;
    std::string placeholder;  ///< Empty for a switch.
    std::string help;
    std::function<void(const std::string& value)> take;
    /// Whether a positional name takes all the operands that there are.
    bool takes_several = false;
    /// If there are any, the value is one of these, and may be left out for the first.
    std::vector<std::string> optional_values{};
    /// The heading under which several commands list it. Empty for a command's own.
    std::string group{};

    /// Those of its names that start with a dash.
    std::vector<std::string> flags() const;
    /// Its name without a dash. Empty if it is not positional.
    std::string positional_name() const;
  };

  struct Range {
    double low;
    double high;
  };

  void add(Option option) {
    option.group = group_;
    options_.push_back(std::move(option));
  }

  /// Gives this heading to the options that `declare` adds.
  void group(const char* heading, const std::function<void()>& declare) {
    const std::string outer = std::exchange(group_, heading);
    declare();
    group_ = outer;
  }

  void flag(const char* names, bool& target, const char* help) {
    add({names, "", help, [&target](const std::string&) { target = true; }});
  }

  template <class Target>
  void text(const char* names, const char* placeholder, Target& target, const char* help) {
    add({names, placeholder, help, [&target](const std::string& value) { target = value; }});
  }

  /// A file, a model or a text. A second one is refused, since one of the two would be dropped.
  template <class Target>
  void operand(const char* names, const char* placeholder, Target& target, const char* help) {
    add(only_once({names, placeholder, help, [&target](const std::string& value) { target = value; }}));
  }

  /// Where the range allows -1, it gives the largest size_t, for "no limit".
  template <class Target>
  void count(const char* names, Target& target, Range range, const char* help) {
    add({names, "N", help,
         [=, &target](const std::string& value) { target = static_cast<size_t>(parse_integer(names, value, range)); }});
  }

  void number(const char* names, std::optional<double>& target, Range range, const char* help);

  /// These take one value, or several with commas between them.
  void texts(const char* names, const char* placeholder, std::vector<std::string>& target, const char* help);
  void counts(const char* names, std::vector<size_t>& target, Range range, const char* help);

  const std::vector<Option>& all() const { return options_; }
  /// Null if no option has this spelling.
  const Option* find(std::string_view flag) const;
  /// Every spelling of every option.
  std::vector<std::string> flags() const;

 private:
  static Option only_once(Option option);
  static int64_t parse_integer(const char* names, const std::string& value, Range range);

  std::vector<Option> options_;
  std::string group_;
};

/// A bound for counts of tokens, above any context.
constexpr double kMostTokens = 1 << 30;
constexpr double kMostThreads = 1024;

}  // namespace lowbit
