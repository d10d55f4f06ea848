#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "chat/chat_model.h"
#include "chat/transcript.h"
#include "fuzz/harness.h"
#include "fuzz/targets.h"
#include "io/checkpoint.h"
#include "io/text_file.h"

namespace lowbit::fuzz {
namespace {

/// Blob N has the digest "sha256:NNN...". Blob 0 is a model, and the sections are the manifest and the other blobs.
std::filesystem::path write_ollama_store(std::span<const std::string_view> sections) {
  static const std::string weights = read_file(LOWBIT_TEST_DATA "/packed/v1-folder.lowbit");
  std::filesystem::create_directories(scratch().path() / "blobs");
  std::filesystem::create_directories(scratch().path() / "manifests/host/library/model");
  for (size_t number = 0; number < sections.size(); ++number) {
    scratch().write("blobs/sha256-" + std::string(64, static_cast<char>('0' + number)),
                    number == 0 ? weights : sections[number]);
  }
  return scratch().write("manifests/host/library/model/latest", sections[0]);
}

}  // namespace

/// What a chat can start from: a file of /save, and an Ollama model's manifest with its Modelfile's layers.
void stored_chat(std::string_view input) {
  constexpr size_t kSections = 6;
  const auto sections = sections_of(input, kSections);
  ChatRequest request;
  refusable([&] {
    request.messages = Transcript::from_json(parse_json(sections[0], "the chat"), "the chat").messages();
    require(Transcript::from_json(request.messages, "its copy").messages() == request.messages,
            "a saved chat loads whole");
  });
  request.add_message("user", "Hi");
  const ModelText text(Checkpoint(write_ollama_store(std::span(sections).subspan(1, kSections - 1))));
  const Sampler checked(ChatModel(text).prepare(request, text.defaults()).options.sampling);
}

}  // namespace lowbit::fuzz
