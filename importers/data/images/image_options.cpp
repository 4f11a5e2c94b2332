#include "q8c/importers/image_options.h"

#include <algorithm>
#include <cmath>

#include "support/messages/option_names.h"

namespace q8c {
namespace {

constexpr int64_t kLongestSide = 1 << 14;

Status checkSides(std::string_view option, const std::vector<int64_t>& sides) {
  const auto isSide = [](int64_t side) { return side >= 1 && side <= kLongestSide; };
  if (sides.size() <= 2 && std::all_of(sides.begin(), sides.end(), isSide)) return {};
  return makeError("{} takes N or HxW, from 1 to {}", spellOption(option), kLongestSide);
}

Status checkPerChannel(std::string_view option, const std::vector<float>& values) {
  const auto isFinite = [](float value) { return std::isfinite(value); };
  if ((values.size() <= 1 || values.size() == 3) &&
      std::all_of(values.begin(), values.end(), isFinite)) {
    return {};
  }
  return makeError("{} takes one finite number, or three as in 0.5,0.5,0.5", spellOption(option));
}

template <class T>
std::string spelled(std::string_view option, const std::vector<T>& values, char separator) {
  std::string text;
  for (const T value : values) text += fmt::format("{}{}", separator, value);
  return text.empty() ? text : " " + spellOption(option, text.substr(1));
}

}  // namespace

Status ImageOptions::check() const {
  Q8C_TRY(checkSides("resize", resize));
  Q8C_TRY(checkSides("crop", crop));
  Q8C_TRY(checkPerChannel("mean", mean));
  Q8C_TRY(checkPerChannel("std", deviation));
  if (std::any_of(deviation.begin(), deviation.end(), [](float value) { return value <= 0; })) {
    return optionError("`std` must be positive");
  }
  return {};
}

ImageOptions ImageOptions::orElse(ImageOptions fallback) const {
  if (!resize.empty()) fallback.resize = resize;
  if (!crop.empty()) fallback.crop = crop;
  if (interpolation) fallback.interpolation = interpolation;
  if (!mean.empty()) fallback.mean = mean;
  if (!deviation.empty()) fallback.deviation = deviation;
  return fallback;
}

std::string ImageOptions::describe() const {
  const std::string text =
      spelled("resize", resize, 'x') + spelled("crop", crop, 'x') +
      (interpolation ? " " + spellOption("interpolation", nameOf(*interpolation)) : "") +
      spelled("mean", mean, ',') + spelled("std", deviation, ',');
  return text.empty() ? text : text.substr(1);
}

}  // namespace q8c
