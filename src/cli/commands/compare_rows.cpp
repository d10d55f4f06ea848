#include "cli/commands/compare_rows.h"

#include "base/error.h"
#include "base/split_list.h"
#include "lab/quantize/quantize.h"

namespace lowbit {

void RowFlags::declare(Options& options) {
  const auto list = [&](const char* names, const char* placeholder, std::vector<std::string>& target,
                        const std::string& help) {
    options.add({names, placeholder, help, [&target](const std::string& value) {
                   for (std::string& name : split_list(value)) target.push_back(std::move(name));
                 }});
  };
  list("--formats", "F,...", formats_, "Formats to try, each in every place that a setting names");
  list("--setting,--settings", "S,...", settings_, "Where: w, a, kv, wa, wkv, akv or wakv (default: w,wa)");
  options.add({"--row", "PART=F,...",
               "One row, as in weights=int8,activations=hif8,method=gptq; also kv=, keys=, values=, queries= and "
               "rotate-keys; may be repeated",
               [this](const std::string& value) { rows_.push_back(value); }});
  options.add({"--with", "FILE", "A row for a quantized copy of the model, from any program; may be repeated",
               [this](const std::string& value) { files_.push_back(value); }});
  list("--weights", "F,...", choices_["weights"], "Formats of weights (default: keep). The lists multiply");
  list("--activations", "F,...", choices_["activations"], "Formats of activations, or auto (default: f32)");
  list("--kv", "F,...", choices_["kv"], "Formats of the KV cache, each F or KEYS/VALUES (default: f32)");
  list("--queries", "F,...", choices_["queries"], "Formats of attention's queries (default: f32)");
  list("--method", "M,...", choices_["method"], Methods::list() + ", or several joined by +");
  options.flag("--rotate-keys", rotates_keys_, "Turn keys and queries by a Hadamard matrix in every row");
}

std::vector<VariantParts> RowFlags::starting_rows() const {
  if (formats_.empty() && !settings_.empty()) throw UsageError("--setting needs --formats, such as hif4,nvfp4,mxfp4");
  std::vector<VariantParts> rows;
  try {
    for (const std::string& setting : settings_.empty() ? std::vector<std::string>{"w", "wa"} : settings_) {
      for (const std::string& format : formats_) rows.push_back(parts_of_setting(setting, format));
    }
    for (const std::string& row : rows_) rows.push_back(parse_parts(row));
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  if (!rows.empty()) return rows;
  const bool has_lists = !choices_.at("weights").empty() || !choices_.at("activations").empty() ||
                         !choices_.at("kv").empty() || !choices_.at("queries").empty();
  if (has_lists) return std::vector<VariantParts>(1);
  return files_.empty() ? usual_rows() : rows;
}

std::vector<Variant> RowFlags::variants() const {
  std::vector<VariantParts> rows = starting_rows();
  for (const char* part : {"weights", "activations", "kv", "queries", "method"}) {
    rows = multiply_rows(rows, part, choices_.at(part));
  }
  if (rotates_keys_) rows = multiply_rows(rows, "rotate-keys", {""});
  std::vector<Variant> variants = resolve_rows(rows);
  for (const std::string& file : files_) variants.push_back({.activations = "auto", .file = file});
  return variants;
}

}  // namespace lowbit
