#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// How lm-eval reads prompts and answers. All text must be valid UTF-8.
namespace lowbit {

/// White space is Unicode's, as in Python.
std::string_view without_trailing_space(std::string_view text);
std::string_view without_outer_space(std::string_view text);

// GSM8K compares numbers as text, less commas, dollar signs and a final full stop: "$1,200." is "1200", but "18.0" is
// not "18". These return them in that form.

/// What follows an answer's last "#### ", or else all of it; nothing unless that is a number.
std::optional<std::string> expected_number(std::string_view answer);
/// lm-eval's strict-match: the first number that follows "#### ".
std::optional<std::string> marked_number(std::string_view reply);
/// lm-eval's flexible-extract: the last number. As there, a run of punctuation such as "..." counts as a number.
std::optional<std::string> last_number(std::string_view reply);

}  // namespace lowbit
