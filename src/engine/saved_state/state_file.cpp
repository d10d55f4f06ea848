#include "engine/saved_state/state_file.h"

#include <array>
#include <string_view>

#include "base/atomic_file.h"
#include "base/checksum.h"
#include "base/error.h"
#include "io/byte_reader.h"
#include "io/printable.h"
#include "model/model.h"
#include "model/pictures/picture_tokens.h"

namespace lowbit {
namespace {

constexpr std::array<char, 8> kStateMagic = {'L', 'B', 'S', 'T', 'A', 'T', 'E', '\n'};
constexpr uint64_t kStateVersion = 1;

/// The description, the tokens, the cache and a checksum follow it.
struct StateHeader {
  std::array<char, 8> magic = kStateMagic;
  uint64_t version = kStateVersion;
  uint64_t model = 0;
  uint64_t fingerprint = 0;
  uint64_t description_bytes = 0;
  uint64_t tokens = 0;
  uint64_t cached_tokens = 0;
};
static_assert(sizeof(StateHeader) == 56 && sizeof(Token) == 4);

[[noreturn]] void fail_damaged(std::string_view name, std::string_view fault) {
  fail("{} is damaged: {}; start the conversation again from its messages", name, fault);
}

/// Checks the magic, version and checksum, and returns the file without its checksum.
std::span<const std::byte> verified_contents(std::span<const std::byte> file, std::string_view name) {
  if (!as_text(file).starts_with({kStateMagic.data(), kStateMagic.size()})) {
    fail("{} is not a conversation that lowbit saved", name);
  }
  if (file.size() < sizeof(StateHeader) + sizeof(uint64_t)) fail_damaged(name, "it ends inside its header");
  if (const auto version = ByteReader(file, name).read<StateHeader>().version; version != kStateVersion) {
    fail("{} is a saved state of version {}, and this release reads version {}; update lowbit", name, version,
         kStateVersion);
  }
  const auto contents = file.first(file.size() - sizeof(uint64_t));
  if (Checksum().add(contents).value() != ByteReader(file.subspan(contents.size()), name).read<uint64_t>()) {
    fail_damaged(name, "its checksum is wrong");
  }
  return contents;
}

}  // namespace

void write_state(const std::filesystem::path& path, const ModelIdentity& model, std::span<const Token> tokens,
                 Sequence* cached, uint64_t fingerprint) {
  const StateHeader header{.model = model.hash,
                           .fingerprint = fingerprint,
                           .description_bytes = model.description.size(),
                           .tokens = tokens.size(),
                           .cached_tokens = cached != nullptr ? cached->tokens().size() : 0};
  AtomicFile file(path);
  Checksum checksum;
  const auto write = [&](std::span<const std::byte> bytes) {
    if (bytes.empty()) return;
    checksum.add(bytes);
    file.write(bytes);
  };
  write(std::as_bytes(std::span(&header, 1)));
  write(std::as_bytes(std::span(model.description)));
  write(std::as_bytes(tokens));
  if (cached != nullptr) cached->save(write);
  const uint64_t sum = checksum.value();
  file.write(std::as_bytes(std::span(&sum, 1)));
  file.commit();
}

StateFile::StateFile(const std::filesystem::path& path, const Model& model) : file_(path) {
  const std::string name = path.string();
  const auto contents = verified_contents(file_.bytes(), name);
  ByteReader reader(contents, name);
  const auto header = reader.read<StateHeader>();
  const size_t rest = contents.size() - sizeof header;
  if (header.description_bytes > rest || header.tokens > (rest - header.description_bytes) / sizeof(Token) ||
      header.cached_tokens > header.tokens) {
    fail_damaged(name, "its counts do not fit its size");
  }
  const std::string_view description = as_text(reader.take(header.description_bytes));
  if (const ModelIdentity own(model); header.model != own.hash) {
    fail("{} was saved from another model ({}) than this one ({})", name, printable(description), own.description);
  }

  tokens_.resize(header.tokens);
  for (Token& token : tokens_) {
    token = reader.read<Token>();
    if (!is_picture_row(token) && static_cast<size_t>(token) >= model.spec().vocabulary) {
      fail_damaged(name, "a token is outside the vocabulary");
    }
  }
  cached_tokens_ = header.cached_tokens;
  fingerprint_ = header.fingerprint;
  cache_ = contents.subspan(reader.position());
  file_.expect_unchanged();
}

void StateFile::restore(Sequence& sequence) const {
  sequence.restore(std::span(tokens_).first(cached_tokens_), cache_);
  try {
    file_.expect_unchanged();
  } catch (const Error&) {
    sequence.truncate(0);
    throw;
  }
}

}  // namespace lowbit
