#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "lab/compare/study.h"
#include "lab/eval/statistics.h"

// What follows from the measurements: intervals, and who wins. Rows go by their index, and row 0 is the baseline.
namespace lowbit {

struct TaskFigures {
  Estimate accuracy;
  ShareInterval accuracy_interval;
  Estimate change;                ///< From the baseline's.
  std::optional<Estimate> share;  ///< Of the baseline's, unless that is 0.
};

struct RowFigures {
  std::string setting;  ///< Its bit widths, such as "W4A4KV4".
  Estimate kl;
  Estimate agreement;
  double perplexity;
  Estimate loss_change;  ///< From the baseline's: the logarithm of the ratio of perplexities.
  std::vector<TaskFigures> tasks{};
};

/// Rows with the same bit widths.
struct Setting {
  std::string name;
  std::vector<size_t> rows{};
};

/// Who is best on one measure, among the rows of a setting or those of them that share a method.
struct Verdict {
  struct Gap {
    size_t row;
    Estimate behind;                      ///< Paired with the leader, and positive where that is better.
    std::optional<double> sign_test_p{};  ///< For a task, where few items may differ and Student's t is too bold.

    bool is_detectable() const { return behind.excludes_zero() && sign_test_p.value_or(0) < 0.05; }
  };

  std::string setting;
  std::string method;   ///< Empty for all the rows of the setting.
  std::string measure;  ///< "KL", "perplexity", or "accuracy on" a task.
  size_t leader = 0;
  std::vector<Gap> gaps{};  ///< Of the others, nearest first.

  /// The leader, and those that are not detectably behind it. If it stands alone, it has won.
  std::vector<size_t> front() const;
};

struct Findings {
  Findings(const Study& of_study, std::vector<MeasuredRow> measured);

  /// As the variant's, but with the format that most of the weights really ran in.
  std::string label(size_t row) const;

  const Study& study;
  std::vector<MeasuredRow> rows;
  std::vector<RowFigures> figures;
  std::vector<Setting> settings;  ///< In the order of their first rows, without the baseline.
  std::vector<Verdict> verdicts;
};

/// The name of a task's file, without its folder and ending.
std::string task_title(const PosedTask& task);

}  // namespace lowbit
