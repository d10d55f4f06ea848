#include "io/pictures/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/exact_math.h"

namespace lowbit {
namespace {

/// Leaves room in 32 bits for a byte, a sign and a filter's overshoot.
constexpr int kTapBits = 22;
constexpr int32_t kHalfLevel = 1 << (kTapBits - 1);

double sinc(double x) {
  return x == 0 ? 1 : exact::sincos(x * std::numbers::pi).sin / (x * std::numbers::pi);
}

double filter_radius(ResizeFilter filter) {
  return filter == ResizeFilter::lanczos ? 3 : filter == ResizeFilter::bicubic ? 2 : 1;
}

double filter_weight(ResizeFilter filter, double distance) {
  if (distance >= filter_radius(filter)) return 0;
  if (filter == ResizeFilter::lanczos) return sinc(distance) * sinc(distance / 3);
  if (filter == ResizeFilter::bilinear) return 1 - distance;
  // Catmull and Rom's spline.
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * -0.5;
}

/// The old pixels along one axis that make a new one.
struct Taps {
  size_t first;
  std::vector<int32_t> weights{};
};

/// For each new pixel. The filter is widened when the picture shrinks, so that every old pixel counts.
std::vector<Taps> taps_for(size_t old_count, size_t new_count, ResizeFilter filter) {
  const double step = static_cast<double>(old_count) / static_cast<double>(new_count);
  const double widening = std::max(step, 1.0);
  const double radius = filter_radius(filter) * widening;
  std::vector<Taps> all;
  for (size_t index = 0; index < new_count; ++index) {
    const double center = (static_cast<double>(index) + 0.5) * step;
    Taps& taps = all.emplace_back(Taps{static_cast<size_t>(std::max(std::floor(center - radius + 0.5), 0.0))});
    const size_t end = std::min(static_cast<size_t>(std::floor(center + radius + 0.5)), old_count);
    std::vector<double> weights;
    double sum = 0;
    for (size_t old = taps.first; old < end; ++old) {
      const double distance = std::abs((static_cast<double>(old) - center + 0.5) * (1 / widening));
      sum += weights.emplace_back(filter_weight(filter, distance));
    }
    for (const double weight : weights)
      taps.weights.push_back(static_cast<int32_t>(std::lround(weight / sum * (1 << kTapBits))));
  }
  return all;
}

uint8_t level_of(int32_t sum) {
  return static_cast<uint8_t>(std::clamp((sum + kHalfLevel) >> kTapBits, 0, 255));
}

Raster with_width(const Raster& picture, size_t width, ResizeFilter filter, ThreadPool& pool) {
  const std::vector<Taps> columns = taps_for(picture.size.width, width, filter);
  Raster result({width, picture.size.height});
  pool.for_each(result.size.height, [&](size_t y, int /*worker*/) {
    uint8_t* next = result.at(0, y);
    for (const auto& [first, weights] : columns) {
      const uint8_t* pixel = picture.at(first, y);
      int32_t red = 0;
      int32_t green = 0;
      int32_t blue = 0;
      for (const int32_t weight : weights) {
        red += weight * *pixel++;
        green += weight * *pixel++;
        blue += weight * *pixel++;
      }
      for (const int32_t sum : {red, green, blue}) *next++ = level_of(sum);
    }
  });
  return result;
}

Raster with_height(const Raster& picture, size_t height, ResizeFilter filter, ThreadPool& pool) {
  const std::vector<Taps> rows = taps_for(picture.size.height, height, filter);
  Raster result({picture.size.width, height});
  const size_t count = result.size.width * kColorChannels;
  pool.for_each(height, [&](size_t y, int /*worker*/) {
    std::vector<int32_t> sums(count);
    const uint8_t* row = picture.at(0, rows[y].first);
    for (const int32_t weight : rows[y].weights) {
      for (int32_t& sum : sums) sum += weight * *row++;
    }
    std::ranges::transform(sums, result.at(0, y), level_of);
  });
  return result;
}

}  // namespace

Raster resized(const Raster& picture, GridSize size, ResizeFilter filter, ThreadPool& pool) {
  if (size == picture.size) return picture;
  if (size.width == picture.size.width) return with_height(picture, size.height, filter, pool);
  Raster result = with_width(picture, size.width, filter, pool);
  if (size.height != picture.size.height) result = with_height(result, size.height, filter, pool);
  return result;
}

}  // namespace lowbit
