#pragma once

#include <string_view>

// Each feeds one parser, and then uses what it read as the product would. Any exception but Error is a fault.
// tests/support/fuzz_seeds.py writes inputs for them, and says what the sections of each are.
namespace lowbit::fuzz {

void gguf(std::string_view input);
void safetensors(std::string_view input);
void embedder(std::string_view input);
void adapter(std::string_view input);
void importance(std::string_view input);
void packed(std::string_view input);
void state(std::string_view input);
void npy(std::string_view input);
void picture(std::string_view input);
void tokenizer(std::string_view input);
void sentencepiece(std::string_view input);
void jinja(std::string_view input);
void schema(std::string_view input);
void reply(std::string_view input);
void history(std::string_view input);
void option(std::string_view input);
void hub_answers(std::string_view input);
void rotation(std::string_view input);
void stored_chat(std::string_view input);
void request(std::string_view input);
void terminal(std::string_view input);
void journal(std::string_view input);
void cache_files(std::string_view input);

}  // namespace lowbit::fuzz
