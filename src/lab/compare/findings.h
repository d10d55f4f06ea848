#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "lab/compare/study.h"
#include "lab/eval/statistics.h"

// Statistics from the measurements: confidence intervals and rankings. Rows are indexed, and row 0 is the baseline.
namespace lowbit {

struct TaskFigures {
  Estimate accuracy;
  ShareInterval accuracy_interval;
  Estimate change;                ///< Accuracy minus the baseline's.
  std::optional<Estimate> share;  ///< Accuracy divided by the baseline's, unless that is 0.
};

struct RowFigures {
  std::string setting;  ///< Its bit widths, such as "W4A4KV4".
  Estimate kl;
  Estimate agreement;
  double perplexity;
  Estimate loss_change;  ///< log(perplexity / the baseline's perplexity).
  std::vector<TaskFigures> tasks{};
};

/// Rows with the same bit widths.
struct Setting {
  std::string name;
  std::vector<size_t> rows{};
};

/// The ranking on one measure of a setting's rows, or of those that share a method.
struct Verdict {
  struct Gap {
    size_t row;
    Estimate behind;                      ///< The paired difference from the leader; positive if the leader is better.
    std::optional<double> sign_test_p{};  ///< For tasks, where few items may differ and a t-test is overconfident.

    bool is_detectable() const { return behind.excludes_zero() && sign_test_p.value_or(0) < 0.05; }
  };

  std::string setting;
  std::string method;   ///< Empty for all the rows of the setting.
  std::string measure;  ///< "KL", "perplexity", or "accuracy on" a task.
  size_t leader = 0;
  std::vector<Gap> gaps{};  ///< One for each other row, nearest first.

  /// The leader, and the rows that are not significantly behind it. A leader that is alone has won.
  std::vector<size_t> front() const;
};

struct Findings {
  Findings(const Study& of_study, std::vector<MeasuredRow> measured);

  /// Like Variant::label, but with the format that most of the weights really ran in.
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
