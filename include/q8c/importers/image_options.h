#pragma once

#include <optional>
#include <vector>

#include "q8c/runtime/names.h"
#include "q8c/runtime/result.h"

#pragma GCC visibility push(default)

namespace q8c {

Q8C_NAMED_ENUM(Interpolation, Bilinear, Bicubic, Nearest, Box, Hamming, Lanczos)

/// torchvision's Resize, CenterCrop and Normalize. A step whose list is empty is left out.
struct ImageOptions {
  /// The short side, or the height and width.
  std::vector<int64_t> resize{};
  /// Both sides, or the height and width.
  std::vector<int64_t> crop{};
  /// Bilinear if absent.
  std::optional<Interpolation> interpolation{};
  /// One for all channels, or one for each.
  std::vector<float> mean{};
  std::vector<float> deviation{};

  [[nodiscard]] bool isEmpty() const { return *this == ImageOptions(); }
  [[nodiscard]] Status check() const;
  /// Takes what is not set here from `fallback`.
  [[nodiscard]] ImageOptions orElse(ImageOptions fallback) const;
  /// The options that are set, for a message.
  [[nodiscard]] std::string describe() const;

  bool operator==(const ImageOptions& other) const = default;
};

}  // namespace q8c

#pragma GCC visibility pop
