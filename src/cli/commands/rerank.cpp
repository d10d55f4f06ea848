#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/flags/embedding_flags.h"
#include "io/text_file.h"

namespace lowbit {
namespace {

class Rerank : public Command {
 public:
  Rerank() : Command("rerank", "Order documents by how well they answer a query, with a reranking model") {}

  void declare(Options& options) override {
    options.operand("-q,--query", "TEXT", query_, "The query");
    flags_.declare(options, "document");
    options.count("--top", top_, {1, kMostTokens}, "Print only the best N");
  }

  std::vector<std::string> common_flags() const override { return {"-q", "-p", "-f", "--top", "--truncate", "--json"}; }

  void run() override {
    if (!query_) throw UsageError("give a query with -q");
    decode_text(*query_, "the query");
    const EmbeddingInputs& inputs = flags_.load(EmbeddingInputs::Task::rerank);
    std::vector<Ranked> best;
    size_t count = 0;
    const auto keep_best = [&] {
      std::ranges::sort(best, {}, [](const Ranked& ranked) { return std::pair(-ranked.score, ranked.index); });
      best.resize(std::min(best.size(), top_));
    };
    flags_.compute(std::bind_front(&EmbeddingInputs::of_pair, &inputs, inputs.read_query(*query_)),
                   [&](auto documents, std::span<const float> scores) {
                     for (size_t i = 0; i < scores.size(); ++i, ++count) {
                       if (!documents[i].empty()) best.push_back({count, scores[i], std::string(documents[i])});
                     }
                     if (best.size() / 2 > top_) keep_best();
                   });
    keep_best();

    Json results = Json::array();
    for (const auto& [index, score, document] : best) {
      if (flags_.json) {
        results.push_back({{"index", index}, {"score", score}, {"document", document}});
      } else {
        print_line(fmt::format("{:.4f}\t{}\t{}", score, index, escape_controls(document)));
      }
    }
    if (flags_.json) print_json({{"results", std::move(results)}});
  }

 private:
  struct Ranked {
    size_t index = 0;
    float score = 0;
    std::string document;
  };

  EmbeddingFlags flags_;
  std::optional<std::string> query_;
  size_t top_ = SIZE_MAX;
};

}  // namespace

std::unique_ptr<Command> rerank_command() {
  return std::make_unique<Rerank>();
}

}  // namespace lowbit
