#pragma once

#include <cstdint>
#include <string>

namespace lowbit {

/// The type of a metadata value. An array is its elements' type (32 bits), their count (64 bits), then the elements.
enum class GgufValue : uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

/// ggml's name for a tensor type, such as "IQ2_XXS", or else "type 97".
std::string gguf_type_name(uint32_t type);

/// The tensor types that we read, as a list for messages.
std::string supported_gguf_types();

}  // namespace lowbit
