#pragma once

#include "q8c/runtime/names.h"

namespace q8c::kernels {

/// Floats is depthwise convolution without quads of bytes, and Vectors goes without a matrix unit.
Q8C_NAMED_ENUM(Algorithm, Default, Direct, Winograd2, Winograd4, Floats, Vectors)

/// What threads divide among them.
Q8C_NAMED_ENUM(Split, Default, Rows, Columns)

/// The choices that tuning may make for an int8 product. None changes a result, and a kernel passes
/// over one that it cannot follow exactly. Zero leaves a number to the kernel.
struct Tactic {
  Algorithm algorithm = Algorithm::Default;
  /// The width of a tile.
  int64_t panels = 0;
  int64_t blockRows = 0;
  Split split = Split::Default;

  [[nodiscard]] int64_t panelsUpTo(int64_t most) const {
    return panels > 0 && panels < most ? panels : most;
  }
  [[nodiscard]] int64_t blockRowsOr(int64_t usual) const {
    return blockRows > 0 ? blockRows : usual;
  }

  bool operator==(const Tactic&) const = default;
};

}  // namespace q8c::kernels
