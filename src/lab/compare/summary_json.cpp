#include <cmath>

#include <nlohmann/json.hpp>

#include "base/exact_math.h"
#include "lab/compare/summary.h"

namespace lowbit {
namespace {

Json interval_json(const Estimate& estimate) {
  return {{"mean", estimate.mean}, {"low", estimate.low()}, {"high", estimate.high()}};
}

Json ratio_json(const Estimate& logarithm) {
  if (!std::isfinite(logarithm.margin))
    return {{"mean", exact::exp(logarithm.mean)}, {"low", nullptr}, {"high", nullptr}};
  return {{"mean", exact::exp(logarithm.mean)},
          {"low", exact::exp(logarithm.low())},
          {"high", exact::exp(logarithm.high())}};
}

Json task_figures_json(const PosedTask& task, const TaskResult& result, const TaskFigures& figures) {
  return {{"task", task.name},
          {"items", task.items.size()},
          {"accuracy", figures.accuracy.mean},
          {"accuracy_interval",
           {{"mean", figures.accuracy.mean},
            {"low", figures.accuracy_interval.low},
            {"high", figures.accuracy_interval.high}}},
          {"stderr", figures.accuracy.standard_error},
          {"accuracy_norm", result.correct_norm.empty() ? Json() : Json(estimate_mean(result.correct_norm).mean)},
          {"change", interval_json(figures.change)},
          {"share_kept", figures.share ? interval_json(*figures.share) : Json()},
          {"correct", result.correct}};
}

void add_noise(Json& object, const TextResult& text) {
  for (size_t kind = 0; kind < text.noise.size(); ++kind) {
    object["sqnr_db"][kValueKindNames[kind]] = mean_sqnr_db(text.noise[kind]);
    for (const std::vector<Noise>& layer : text.noise[kind]) {
      object["sqnr_db_by_layer"][kValueKindNames[kind]].push_back(mean_sqnr_db({&layer, 1}));
    }
  }
}

Json row_json(const Study& study, const MeasuredRow& row, const RowFigures& figures) {
  const Variant& variant = row.variant;
  const TextResult& text = *row.text;
  Json object = {{"name", variant.name()},
                 {"setting", figures.setting},
                 {"weights", variant.weights},
                 {"activations", variant.activations},
                 {"keys", variant.keys},
                 {"values", variant.values},
                 {"queries", variant.queries},
                 {"rotate_keys", variant.rotates_keys},
                 {"method", variant.method},
                 {"weights_ran_as", text.footprint.weight_format},
                 {"head", text.footprint.head_format},
                 {"bytes", text.footprint.bytes},
                 {"bits_per_weight", text.footprint.bits_per_weight},
                 {"kv_bytes_per_token", text.footprint.kv_bytes_per_token},
                 {"prefill_tps", row.speed ? Json(row.speed->prefill) : Json()},
                 {"decode_tps", row.speed ? Json(row.speed->decode) : Json()},
                 {"kl", figures.kl.mean},
                 {"kl_interval", interval_json(figures.kl)},
                 {"top1_agreement", figures.agreement.mean},
                 {"top1_interval", interval_json(figures.agreement)},
                 {"perplexity", figures.perplexity},
                 {"perplexity_ratio", ratio_json(figures.loss_change)},
                 {"tasks", Json::array()},
                 {"blocks", {{"kl", text.kl}, {"loss", text.loss}}},
                 {"reused", row.reused}};
  for (size_t i = 0; i < study.tasks.size(); ++i) {
    object["tasks"].push_back(task_figures_json(study.tasks[i], *row.tasks[i], figures.tasks[i]));
  }
  add_noise(object, text);
  return object;
}

Json verdict_json(const Verdict& verdict) {
  const std::vector<size_t> front = verdict.front();
  Json object = {{"setting", verdict.setting},
                 {"method", verdict.method.empty() ? Json() : Json(verdict.method)},
                 {"measure", verdict.measure},
                 {"winner", front.size() == 1 ? Json(verdict.leader) : Json()},
                 {"front", front}};
  for (const Verdict::Gap& gap : verdict.gaps) {
    object["behind"].push_back(interval_json(gap.behind));
    object["behind"].back()["row"] = gap.row;
    if (gap.sign_test_p) object["behind"].back()["sign_test_p"] = *gap.sign_test_p;
  }
  return object;
}

}  // namespace

Json findings_json(const Findings& findings) {
  const Study& study = findings.study;
  Json object = {{"model", study.model_name},      {"tokens", study.windows.scored_tokens()},
                 {"notes", study_notes(findings)}, {"results_folder", study.results_folder().string()},
                 {"rows", Json::array()},          {"verdicts", Json::array()}};
  for (size_t i = 0; i < findings.rows.size(); ++i) {
    object["rows"].push_back(row_json(study, findings.rows[i], findings.figures[i]));
  }
  for (const Verdict& verdict : findings.verdicts) object["verdicts"].push_back(verdict_json(verdict));
  return object;
}

}  // namespace lowbit
