#include "text/tokenizer/saved_tables.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "io/byte_reader.h"
#include "io/packed/packed_file.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/detokenizer.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

/// Each pre-tokenizer step in tokenizer.json can become three of ours.
constexpr size_t kMostPreTokenizers = 3 * kMaxTokenizerSteps;

// Each `fields` lists a type's members, for saving and restoring alike.
void fields(auto&, step::Nfc&) {}
void fields(auto&, step::SpellBytes&) {}
void fields(auto& archive, step::Replace& step) {
  archive(step.from, step.to);
}
void fields(auto& archive, step::Prepend& step) {
  archive(step.text, step.when);
}
void fields(auto& archive, step::Split& step) {
  archive(step.at, step.pattern, step.behavior, step.invert);
}
void fields(auto& archive, step::BertNormalize& step) {
  archive(step.clean, step.space_ideographs, step.strip_accents, step.lowercase);
}
void fields(auto& archive, step::MapCharacters& step) {
  archive(step.bytes);
}
void fields(auto& archive, step::Strip& step) {
  archive(step.left, step.right);
}
void fields(auto& archive, step::CollapseSpaces& step) {
  archive(step.to);
}
void fields(auto& archive, step::SplitWords& step) {
  archive(step.at_punctuation);
}
void fields(auto& archive, AddedToken& token) {
  archive(token.id, token.lstrip, token.rstrip, token.single_word, token.normalized, token.spelled_normalized);
}
void fields(auto& archive, BpeModel& model) {
  archive(model.merges, model.scores, model.ignore_merges, model.byte_fallback, model.unknown, model.fuse_unknown,
          model.end);
}
void fields(auto& archive, WordPieceModel& model) {
  archive(model.continuation_mark, model.max_word_characters, model.unknown, model.end, model.tidies_spaces);
}
void fields(auto& archive, UnigramModel& model) {
  archive(model.scores, model.unknown);
}
/// The index is saved as 64 bits, whatever the width of size_t.
void fields(auto& archive, PairFraming& framing) {
  std::optional<uint64_t> index = framing.second_type_from;
  archive(framing.separator, index);
  framing.second_type_from = index;
}
void fields(auto& archive, TokenizerTables& tables) {
  TokenizerDescription& all = tables.description;
  archive(all.vocabulary, all.added_tokens, all.normalizer, all.pre_tokenizer, all.model, all.prefix, all.suffix,
          all.pair_framing, tables.merge_index, tables.pieces);
}
template <class Archive, class Table>
auto fields(Archive& archive, Table& table) -> decltype(table.fields(archive)) {
  table.fields(archive);
}

/// Types without padding, for which any bytes are a value.
template <class T>
constexpr bool kIsPlain =
    (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) || std::is_enum_v<T> || std::is_same_v<T, Merge>;

template <class T>
concept SavedList = requires(T list) { list.resize(0); };

class Saver {
 public:
  void operator()(auto&... values) { (save(values), ...); }

  std::string bytes;

 private:
  void copy(const void* data, size_t size) {
    if (size > 0) bytes.append(static_cast<const char*>(data), size);
  }
  void save(bool& flag) { bytes += static_cast<char>(flag); }

  template <class T>
  void save(std::optional<T>& value) {
    bytes += static_cast<char>(value.has_value());
    if (value) save(*value);
  }

  template <class... Choices>
  void save(std::variant<Choices...>& value) {
    bytes += static_cast<char>(value.index());
    std::visit([this](auto& choice) { this->save(choice); }, value);
  }

  template <class T>
  void save(T& value) {
    if constexpr (kIsPlain<T>) {
      copy(&value, sizeof value);
    } else if constexpr (SavedList<T>) {
      uint64_t count = value.size();
      save(count);
      if constexpr (kIsPlain<typename T::value_type>) {
        copy(value.data(), count * sizeof value[0]);
      } else {
        for (auto& item : value) save(item);
      }
    } else {
      fields(*this, value);
    }
  }
};

class Restorer {
 public:
  Restorer(std::span<const std::byte> bytes, std::string_view origin) : reader_(bytes, origin) {}

  void operator()(auto&... values) { (restore(values), ...); }

 private:
  void restore(bool& flag) { flag = reader_.read<uint8_t>() != 0; }

  template <class T>
  void restore(std::optional<T>& value) {
    if (reader_.read<uint8_t>() != 0) restore(value.emplace());
  }

  template <class... Choices>
  void restore(std::variant<Choices...>& value) {
    const std::variant<Choices...> blanks[] = {Choices{}...};
    const auto index = reader_.read<uint8_t>();
    if (index >= sizeof...(Choices)) fail_damaged(reader_.origin(), "it has an unknown step");
    value = blanks[index];
    std::visit([this](auto& choice) { this->restore(choice); }, value);
  }

  template <class T>
  void restore(T& value) {
    if constexpr (kIsPlain<T>) {
      value = reader_.read<T>();
    } else if constexpr (SavedList<T>) {
      const auto count = reader_.read<uint64_t>();
      if constexpr (kIsPlain<typename T::value_type>) {
        const auto bytes = reader_.take(count, sizeof value[0]);
        value.resize(count);
        if (count > 0) std::memcpy(value.data(), bytes.data(), bytes.size());
      } else {
        const size_t most = std::is_same_v<typename T::value_type, AddedToken> ? kMaxTokens : kMostPreTokenizers;
        if (count > most) fail_damaged(reader_.origin(), "it has too long a list");
        for (uint64_t i = 0; i < count; ++i) restore(value.emplace_back());
      }
    } else {
      fields(*this, value);
    }
  }

  ByteReader reader_;
};

// A checksum catches only accidents, so restored tables are checked for every invariant that the readers enforce.
bool is_text(std::string_view text) {
  return find_invalid_utf8(text) == std::string_view::npos;
}
bool is_character(std::string_view text) {
  return !text.empty() && is_text(text) && character_at(text, 0).size == text.size();
}
template <class Enum>
bool is_up_to(Enum value, Enum last) {
  return static_cast<unsigned>(value) <= static_cast<unsigned>(last);
}

/// Steps that hold at most flags.
template <class Step>
  requires std::is_trivially_copyable_v<Step>
bool is_sound(Step) {
  return true;
}
bool is_sound(const step::MapCharacters& step) {
  return !character_map_fault(step.bytes);
}
bool is_sound(const step::CollapseSpaces& step) {
  return is_character(step.to);
}
bool is_sound(const step::Replace& step) {
  return !step.from.empty() && is_text(step.from) && is_character(step.to);
}
bool is_sound(const step::Prepend& step) {
  return is_character(step.text) && is_up_to(step.when, step::Prepend::When::if_absent_at_text_start);
}
bool is_sound(const step::Split& step) {
  using step::Split;
  return is_up_to(step.at, Split::At::punctuation) && is_up_to(step.behavior, Split::Behavior::merged_with_next) &&
         is_text(step.pattern) && (step.at != Split::At::string || !step.pattern.empty());
}

bool has_sound_steps(const TokenizerDescription& all) {
  const auto sound = [](const auto& any) { return std::visit([](const auto& step) { return is_sound(step); }, any); };
  const auto spells_bytes = [](const PreTokenizerStep& step) { return std::holds_alternative<step::SpellBytes>(step); };
  const auto maps = [](const NormalizerStep& step) { return std::holds_alternative<step::MapCharacters>(step); };
  return all.normalizer.size() <= kMaxTokenizerSteps && all.pre_tokenizer.size() <= kMostPreTokenizers &&
         std::ranges::all_of(all.normalizer, sound) && std::ranges::all_of(all.pre_tokenizer, sound) &&
         std::ranges::count_if(all.pre_tokenizer, spells_bytes) <= 1 &&
         std::ranges::count_if(all.normalizer, maps) <= 1;
}

bool has_sound_ids(const TokenizerDescription& all) {
  const Vocabulary& vocabulary = all.vocabulary;
  const auto is_token = [&](Token id) { return static_cast<size_t>(id) < vocabulary.size(); };
  std::vector<bool> seen(vocabulary.size());
  for (const AddedToken& token : all.added_tokens) {
    if (!is_token(token.id) || seen[token.id] || !is_text(vocabulary.spelling(token.id))) return false;
    seen[token.id] = true;
  }
  return std::ranges::all_of(all.prefix, is_token) && std::ranges::all_of(all.suffix, is_token) &&
         std::ranges::all_of(all.pair_framing.separator, is_token) &&
         all.pair_framing.second_type_from.value_or(0) <= all.pair_framing.separator.size() &&
         std::visit([&](const auto& model) { return is_token(std::optional<Token>(model.unknown).value_or(0)); },
                    all.model);
}

bool has_sound_model(const TokenizerTables& tables) {
  const TokenizerDescription& all = tables.description;
  const size_t tokens = all.vocabulary.size();
  if (const auto* model = std::get_if<UnigramModel>(&all.model)) return model->scores.size() <= tokens;
  if (const auto* model = std::get_if<WordPieceModel>(&all.model)) {
    return is_text(model->continuation_mark) && model->continuation_mark.size() <= kMaxTokenBytes;
  }
  const auto& model = std::get<BpeModel>(all.model);
  return (model.scores.empty() || model.scores.size() == tokens) && tables.merge_index &&
         tables.merge_index->is_sound(model.merges.size());
}

bool is_sound(const TokenizerTables& tables) {
  const TokenizerDescription& all = tables.description;
  const size_t tokens = all.vocabulary.size();
  // A piece may be a space longer than its spelling.
  return all.vocabulary.is_sound() && has_sound_steps(all) && has_sound_ids(all) && has_sound_model(tables) &&
         tables.pieces && tables.pieces->is_sound(tokens, kMaxTokenBytes + 1) &&
         tables.pieces->bytes() <= kMaxVocabularyBytes + tokens;
}

}  // namespace

TokenizerTables read_tokenizer(const Checkpoint& checkpoint) {
  const PackedFile* file = checkpoint.packed();
  const auto saved = file != nullptr ? file->manifest().tokenizer : std::nullopt;
  if (!saved || saved->version != kSavedTablesVersion) {
    const bool is_gguf = checkpoint.container() == Container::gguf;
    return {is_gguf ? read_gguf_tokenizer(checkpoint.metadata()) : read_folder_tokenizer(checkpoint)};
  }
  const std::string origin = fmt::format("the tokenizer in {}", checkpoint.path().string());
  TokenizerTables tables;
  Restorer(file->checked_bytes(saved->blob), origin)(tables);
  if (!is_sound(tables)) fail_damaged(origin, "its tables contradict each other");
  return tables;
}

std::string save_tokenizer(const Checkpoint& checkpoint) {
  TokenizerTables tables{read_tokenizer(checkpoint).description};
  const TokenizerDescription& description = tables.description;
  if (const auto* model = std::get_if<BpeModel>(&description.model)) {
    tables.merge_index = Bpe(description.vocabulary, *model).merge_index();
  }
  tables.pieces = Detokenizer(description).pieces();
  Saver saver;
  saver(tables);
  return std::move(saver.bytes);
}

}  // namespace lowbit
