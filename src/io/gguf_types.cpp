#include "io/gguf_types.h"

#include <string_view>
#include <utility>

#include "formats/format.h"

namespace lowbit {
namespace {

// Mainline ggml has retired 4, 5, 31 to 33 and 36 to 38; bitnet.cpp uses the last three.
constexpr std::pair<uint32_t, std::string_view> kTypeNames[] = {
    {0, "F32"},      {1, "F16"},       {2, "Q4_0"},      {3, "Q4_1"},      {4, "Q4_2"},     {5, "Q4_3"},
    {6, "Q5_0"},     {7, "Q5_1"},      {8, "Q8_0"},      {9, "Q8_1"},      {10, "Q2_K"},    {11, "Q3_K"},
    {12, "Q4_K"},    {13, "Q5_K"},     {14, "Q6_K"},     {15, "Q8_K"},     {16, "IQ2_XXS"}, {17, "IQ2_XS"},
    {18, "IQ3_XXS"}, {19, "IQ1_S"},    {20, "IQ4_NL"},   {21, "IQ3_S"},    {22, "IQ2_S"},   {23, "IQ4_XS"},
    {24, "I8"},      {25, "I16"},      {26, "I32"},      {27, "I64"},      {28, "F64"},     {29, "IQ1_M"},
    {30, "BF16"},    {31, "Q4_0_4_4"}, {32, "Q4_0_4_8"}, {33, "Q4_0_8_8"}, {34, "TQ1_0"},   {35, "TQ2_0"},
    {36, "I2_S"},    {37, "I8_S"},     {38, "TL1"},      {39, "MXFP4"},    {40, "NVFP4"},   {41, "Q1_0"},
    {42, "Q2_0"},    {43, "F8_E4M3"},  {134, "IQ1_BN"},  {135, "IQ2_BN"},  {142, "PQ2_0"},  {143, "PTQ1_0"},
};

}  // namespace

std::string gguf_type_name(uint32_t type) {
  for (const auto& [id, name] : kTypeNames) {
    if (id == type) return std::string(name);
  }
  if (const Format* format = find_gguf_format(type)) return std::string(format->name);
  return "type " + std::to_string(type);
}

std::string supported_gguf_types() {
  std::string list;
  for (const Format* format : readable_formats()) {
    if (!format->gguf_type || find_gguf_format(*format->gguf_type) != format) continue;
    list += (list.empty() ? "" : ", ") + gguf_type_name(*format->gguf_type);
  }
  return list;
}

}  // namespace lowbit
