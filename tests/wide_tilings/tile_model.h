#pragma once

#include <cstddef>

/// A scalar model of the AMX instructions that the kernels use, with tiles for each thread. It throws a
/// std::logic_error where a CPU would fault.
namespace lowbit::tile_model {

void ldtilecfg(const void* from);
void sttilecfg(void* to);
void tilerelease();
void tilezero(int tile);
void tileloadd(int tile, const void* from, size_t stride);
void tilestored(int tile, void* to, size_t stride);
/// `tdpbssd`, or `tdpbsud` if the second source has no signs.
void tdpb(int destination, int first, int second, bool second_is_signed);

}  // namespace lowbit::tile_model
