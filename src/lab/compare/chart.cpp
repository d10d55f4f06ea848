#include "lab/compare/chart.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/format.h>

namespace lowbit {
namespace {

// In pixels.
constexpr double kTopMargin = 28;
constexpr double kBottomMargin = 40;
constexpr double kRightMargin = 14;
constexpr double kLeftMargin = 68;
constexpr double kLetterWidth = 6.6;
constexpr double kLineHeight = 12;
constexpr double kDotRadius = 4;

std::string series_classes(size_t series) {
  return fmt::format("s{} d{}", series % Chart::kColors, series / Chart::kColors % Chart::kDashes);
}

std::string svg_text(double x, double y, const char* anchor, std::string_view text, const char* kind = "tick") {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", kind, x, y, anchor,
                     escape_markup(text));
}

/// The least of 1, 2 and 5 times a power of ten that is no less than `step`.
double round_step(double step) {
  const double power = std::pow(10, std::floor(std::log10(step)));
  return power * (step <= power ? 1 : step <= 2 * power ? 2 : step <= 5 * power ? 5 : 10);
}

std::vector<double> logarithmic_ticks(double low, double high, size_t most) {
  const double decades = std::log10(high / low);
  const int stride = static_cast<int>(std::ceil(decades / static_cast<double>(most)));
  std::vector<double> ticks;
  for (int power = static_cast<int>(std::floor(std::log10(low))); std::pow(10, power) <= high; ++power) {
    for (const int digit : {1, 2, 5}) {
      const double tick = digit * std::pow(10, power);
      const bool has_room = digit == 1 ? power % stride == 0 : 3 * decades <= static_cast<double>(most) + 1;
      if (has_room && tick >= low && tick <= high) ticks.push_back(tick);
    }
  }
  return ticks;
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool is_markup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

ChartAxis ChartAxis::around(std::string title, std::span<const double> values, bool logarithmic) {
  ChartAxis axis{.title = std::move(title), .logarithmic = logarithmic};
  std::vector<double> shown;
  for (const double value : values) {
    if (axis.shows(value)) shown.push_back(logarithmic ? std::log10(value) : value);
  }
  if (shown.empty()) shown.push_back(0);
  const auto [least, most] = std::ranges::minmax(shown);
  const double padding = std::max(0.06 * (most - least), logarithmic ? 0.03 : std::max(0.01 * std::abs(most), 1e-3));
  axis.low = logarithmic ? std::pow(10, least - padding) : least - padding;
  axis.high = logarithmic ? std::pow(10, most + padding) : most + padding;
  return axis;
}

bool ChartAxis::shows(double value) const {
  return std::isfinite(value) && (!logarithmic || value > 0);
}

double ChartAxis::fraction(double value) const {
  value = std::clamp(value, low, high);
  return logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

std::vector<double> ChartAxis::ticks(size_t most) const {
  if (logarithmic && high >= 10 * low) return logarithmic_ticks(low, high, most);
  const double step = round_step(std::max((high - low) / static_cast<double>(most), whole_ticks ? 1.0 : 0.0));
  std::vector<double> values;
  for (auto i = std::llround(std::ceil(low / step)); static_cast<double>(i) * step <= high; ++i) {
    values.push_back(static_cast<double>(i) * step);
  }
  return values;
}

Chart::Chart(std::string title, ChartAxis x, ChartAxis y, double width, double height)
    : title_(std::move(title)), x_(std::move(x)), y_(std::move(y)), width_(width), height_(height), left_(kLeftMargin) {
  for (const std::string& name : y_.categories) {
    left_ = std::max(left_, kLetterWidth * static_cast<double>(name.size() + 2));
  }
  width_ += left_ - kLeftMargin;
}

ChartPoint Chart::place(ChartPoint point) const {
  return {left_ + x_.fraction(point.x) * (width_ - left_ - kRightMargin),
          height_ - kBottomMargin - y_.fraction(point.y) * (height_ - kTopMargin - kBottomMargin)};
}

std::string Chart::path_through(std::span<const ChartPoint> points) const {
  std::string path;
  bool is_drawing = false;
  for (const ChartPoint& point : points) {
    const bool was_drawing = std::exchange(is_drawing, std::isfinite(point.x) && std::isfinite(point.y));
    if (!is_drawing) continue;
    const auto [x, y] = place(point);
    // A zero-length segment makes an isolated point visible.
    path += fmt::format("{}{:.1f} {:.1f}{}", was_drawing ? 'L' : 'M', x, y, was_drawing ? "" : "h0");
  }
  return path;
}

void Chart::line(std::span<const ChartPoint> points, size_t series, std::string_view hint) {
  marks_ += fmt::format(R"(<path class="line {}" d="{}"><title>{}</title></path>)", series_classes(series),
                        path_through(points), escape_markup(hint));
}

void Chart::dot(ChartPoint point, size_t series, std::string_view hint) {
  const auto [x, y] = place(point);
  taken_.push_back({x - kDotRadius, x + kDotRadius, y});
  marks_ += fmt::format(R"(<circle class="dot {}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)",
                        series_classes(series), x, y, kDotRadius, escape_markup(hint));
}

void Chart::bar(double left, double right, double top, size_t series) {
  const ChartPoint from = place({left, top});
  const ChartPoint to = place({right, y_.low});
  marks_ += fmt::format(R"(<rect class="bar {}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
                        series_classes(series), from.x, from.y, to.x - from.x, to.y - from.y);
}

void Chart::guide(std::span<const ChartPoint> points) {
  marks_ += fmt::format(R"(<path class="guide" d="{}"/>)", path_through(points));
}

bool Chart::has_room_for(const TakenBox& box) const {
  const auto overlaps = [&](const TakenBox& other) {
    return other.left < box.right && box.left < other.right && std::abs(other.y - box.y) < kLineHeight;
  };
  return box.left >= left_ && box.right <= width_ && box.y >= kTopMargin && box.y <= height_ - kBottomMargin &&
         std::ranges::none_of(taken_, overlaps);
}

void Chart::label(ChartPoint point, std::string_view text) {
  constexpr ChartPoint kOffsets[] = {{8, 0}, {-8, 0}, {18, 14}, {18, -14}, {-18, 14}, {-18, -14}, {30, 28}, {30, -28}};
  const ChartPoint from = place(point);
  const double length = kLetterWidth * static_cast<double>(text.size());
  for (const ChartPoint& offset : kOffsets) {
    const ChartPoint to{from.x + offset.x, from.y + offset.y};
    const TakenBox box = offset.x > 0 ? TakenBox{to.x, to.x + length, to.y} : TakenBox{to.x - length, to.x, to.y};
    if (!has_room_for(box)) continue;
    taken_.push_back(box);
    if (offset.y != 0) {
      marks_ += fmt::format(R"(<path class="pointer" d="M{:.1f} {:.1f}l{:.1f} {:.1f}"/>)", from.x, from.y,
                            0.9 * offset.x, 0.9 * offset.y);
    }
    marks_ += svg_text(to.x, to.y + 4, offset.x > 0 ? "start" : "end", text, "label");
    return;
  }
}

std::string Chart::axes() const {
  std::string drawn;
  const auto rule = [&](ChartPoint from, ChartPoint to) {
    drawn += fmt::format(R"(<path class="grid" d="{}"/>)", path_through(std::array{from, to}));
  };
  const auto mark_y = [&](double y, std::string_view text) {
    rule({x_.low, y}, {x_.high, y});
    drawn += svg_text(left_ - 6, place({x_.low, y}).y + 4, "end", text);
  };
  for (const double x : x_.ticks(static_cast<size_t>((width_ - left_) / 55))) {
    rule({x, y_.low}, {x, y_.high});
    drawn += svg_text(place({x, y_.low}).x, height_ - kBottomMargin + 15, "middle", fmt::format("{:g}", x));
  }
  for (size_t i = 0; i < y_.categories.size(); ++i) mark_y(static_cast<double>(i), y_.categories[i]);
  if (y_.categories.empty()) {
    for (const double y : y_.ticks(static_cast<size_t>(height_ / 36))) mark_y(y, fmt::format("{:g}", y));
  }
  return drawn + svg_text((left_ + width_ - kRightMargin) / 2, height_ - 6, "middle", x_.title) +
         fmt::format(R"svg(<g transform="rotate(-90)">{}</g>)svg",
                     svg_text((kBottomMargin - kTopMargin - height_) / 2, 12, "middle", y_.title));
}

std::string Chart::svg() const {
  return fmt::format(
             R"(<svg role="img" aria-label="{0}" viewBox="0 0 {1:.0f} {2:.0f}" width="{1:.0f}">{3}{4}{5}</svg>)",
             escape_markup(title_), width_, height_, svg_text(left_, 16, "start", title_, "title"), axes(), marks_) +
         '\n';
}

std::string Chart::legend(std::span<const std::string> names) {
  std::string items;
  for (size_t series = 0; series < names.size(); ++series) {
    items += fmt::format(R"(<li><svg width="26" height="10"><path class="line {}" d="M2 5h22"/></svg> {}</li>)",
                         series_classes(series), escape_markup(names[series]));
  }
  return fmt::format("<ul class=\"legend\">{}</ul>\n", items);
}

}  // namespace lowbit
