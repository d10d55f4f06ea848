#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

/// Escapes text for HTML or SVG content and quoted attributes.
std::string escape_markup(std::string_view text);

struct ChartAxis {
  /// An axis a little wider than the values. Values that it cannot show, such as infinities, are ignored.
  static ChartAxis around(std::string title, std::span<const double> values, bool logarithmic = false);

  bool shows(double value) const;
  /// A value's position on the axis, clamped to [0, 1].
  double fraction(double value) const;
  /// Round values, at most about `most` of them.
  std::vector<double> ticks(size_t most) const;

  std::string title;
  double low = 0;
  double high = 1;
  bool logarithmic = false;
  bool whole_ticks = false;
  /// Labels at 0, 1, 2 and so on, which replace the ticks if there are any. For a vertical axis only.
  std::vector<std::string> categories{};
};

struct ChartPoint {
  double x;
  double y;
};

/// An SVG figure. Marks take the number of a series, and the page's style sheet gives them their look.
class Chart {
 public:
  /// The style sheet has the classes s0 to s7, and d0 to d3 for the dashes that tell later series apart.
  static constexpr size_t kColors = 8;
  static constexpr size_t kDashes = 4;

  Chart(std::string title, ChartAxis x, ChartAxis y, double width, double height);

  /// `hint` is the tooltip.
  void line(std::span<const ChartPoint> points, size_t series, std::string_view hint);
  void dot(ChartPoint point, size_t series, std::string_view hint);
  /// From the horizontal axis up to `top`.
  void bar(double left, double right, double top, size_t series);
  /// A thin reference line that belongs to no series.
  void guide(std::span<const ChartPoint> points);
  /// Near a point, if the dots and labels so far leave room.
  void label(ChartPoint point, std::string_view text);

  std::string svg() const;

  /// As HTML: a name for each series, from 0 on.
  static std::string legend(std::span<const std::string> names);

 private:
  /// What a dot or a label covers, in pixels.
  struct TakenBox {
    double left;
    double right;
    double y;
  };

  ChartPoint place(ChartPoint point) const;
  bool has_room_for(const TakenBox& box) const;
  std::string path_through(std::span<const ChartPoint> points) const;
  std::string axes() const;

  std::string title_;
  ChartAxis x_;
  ChartAxis y_;
  double width_;
  double height_;
  double left_;
  std::string marks_;
  std::vector<TakenBox> taken_;
};

}  // namespace lowbit
