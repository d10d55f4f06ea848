#include <gtest/gtest.h>

#include "lab/eval/task_file.h"
#include "lab/eval/task_prompts.h"
#include "lab/eval/task_text.h"
#include "support/errors.h"
#include "text/utf8_stream.h"

namespace lowbit {
namespace {

std::string prompt_of(std::string_view lines, size_t item, const TaskPromptOptions& options = {}) {
  const TaskFile file = parse_task_file(lines, "task");
  return pose_task(file, file, options).items.at(item).text;
}

TEST(TaskFile, ReadsEverySpellingOfALabel) {
  for (const char* label : {"2", "2.0", R"("2")", R"("C")", R"(" c ")"}) {
    const std::string line = fmt::format(R"({{"context": "x", "choices": ["a", "b", 3], "label": {}}})", label);
    EXPECT_EQ(parse_task_file(line, "task").items[0].label, 2U) << label;
  }
}

TEST(TaskFile, WritesASmallNumberOutInFull) {
  EXPECT_EQ(parse_task_file(R"({"context": "x", "choices": [0.00001, 2], "label": 0})", "task").items[0].choices[0],
            "0.00001");
}

TEST(TaskFile, NamesTheLineAndTheCause) {
  const std::pair<std::string, std::string_view> cases[] = {
      {R"({"context": "x", "choices": ["a",)", "not valid JSON"},
      {"[1]", "not a JSON object"},
      {std::string(200, '['), "nested too deeply"},
      {R"({"goal": "x"})", R"(no "context")"},
      {R"({"context": " ", "choices": ["a", "b"], "label": 0})", R"("context" is empty)"},
      {R"({"context": "x", "label": 0})", R"(no "choices")"},
      {R"({"context": "x", "choices": ["a"], "label": 0})", "two or more"},
      {R"({"context": "x", "choices": ["a", null], "label": 0})", "choice 2 of 2 must be a string"},
      {R"({"context": "x", "choices": ["a", "b"]})", R"(no "label")"},
      {R"({"context": "x", "choices": ["a", "b"], "label": 2})", "none of the 2 choices"},
      {R"({"context": "x", "choices": ["a", "b"], "label": -1})", "none of the 2 choices"},
      {R"({"context": "x", "choices": ["a", "b"], "label": 0.5})", "none of the 2 choices"},
      {R"({"context": "x", "choices": ["a", "b"], "label": ""})", "none of the 2 choices"},
      {R"({"context": "x", "choices": ["a", "b"], "label": true})", "none of the 2 choices"},
      {R"({"question": "x", "answer": "1"})", "one form"},
  };
  const std::string start = R"({"context": "x", "choices": ["a", "b"], "label": 0})"
                            "\n\n";
  for (const auto& bad : cases) {
    const std::string error = error_of([&] { parse_task_file(start + bad.first, "task"); });
    EXPECT_TRUE(error.starts_with("task, line 3: ")) << error;
    EXPECT_NE(error.find(bad.second), std::string::npos) << error;
  }
  EXPECT_THROW(parse_task_file(R"({"question": "x", "answer": "2 or 3"})", "task"), Error);
}

TEST(TaskPrompts, FrameAQuestionOnlyOnce) {
  for (const char* context : {"Why?", "Question: Why?", R"(Question: Why?\nAnswer:)"}) {
    const std::string line = fmt::format(R"({{"context": "{}", "choices": ["a", "b"], "label": 0}})", context);
    EXPECT_EQ(prompt_of(line, 0, {.as_question = true}), "Question: Why?\nAnswer:");
  }
}

TEST(TaskPrompts, ExamplesShareTheSubjectAndAreNeverTheItem) {
  const std::string_view lines = R"({"question": " One? ", "choices": ["a", "b"], "answer": 0, "subject": "old_art"}
      {"question": " One? ", "choices": ["a", "b"], "answer": 0, "subject": "old_art"}
      {"question": "Two?", "choices": ["c", "d"], "answer": 0, "subject": "law"}
      {"question": "Three?", "choices": ["e", "f"], "answer": 1, "subject": "old_art"})";
  EXPECT_EQ(prompt_of(lines, 0, {.limit = 1, .shots = 1}),
            "The following are multiple choice questions (with answers) about old art.\n\n"
            "Three?\nA. e\nB. f\nAnswer: B\n\nOne?\nA. a\nB. b\nAnswer:");
  EXPECT_TRUE(error_of([&] { prompt_of(lines, 0, {.shots = 1}); }).starts_with("task has too few examples of law"));
}

TEST(TaskText, ReadsNumbersAsGsm8kDoes) {
  EXPECT_EQ(expected_number("6 * 200 = 1200\n#### 1,200\n"), "1200");
  EXPECT_EQ(expected_number("-3.5"), "-3.5");
  EXPECT_EQ(marked_number("#### -1,200. Or #### 5"), "-1200");
  EXPECT_EQ(marked_number("It is 5."), std::nullopt);
  EXPECT_EQ(last_number("From 7 it rose to $1,200."), "1200");
  EXPECT_EQ(last_number("So 9-4 apples"), "-4");
  EXPECT_EQ(last_number("It is 5, or..."), "..");
  EXPECT_EQ(last_number("None."), std::nullopt);
}

TEST(TaskText, CountsAndStripsCharactersNotBytes) {
  EXPECT_EQ(count_characters("caf\u00e9 \U0001F600"), 6U);
  EXPECT_EQ(without_outer_space("\u00a0 a b\u3000\n"), "a b");
}

}  // namespace
}  // namespace lowbit
