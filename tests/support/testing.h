#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <string>

#include "q8c/runtime/tensor.h"

namespace q8c::testing {

inline constexpr DType kFloat = DType::Float32;

/// The value of a result; an error fails the test with its message.
template <class T>
T must(Result<T> result) {
  if (!result.ok()) FAIL(result.error().message);
  return result.take();
}

void checkContains(const std::string& text, std::string_view part);

/// Checks that the result is an error whose message holds `part`.
template <class T>
void checkFails(const Result<T>& result, std::string_view part) {
  REQUIRE_FALSE(result.ok());
  checkContains(result.error().message, part);
}

/// Seeded elements: floats uniform in [-1, 1], integers over their whole range.
Tensor randomTensor(DType dtype, const Dims& dims, unsigned seed);

/// The elements as doubles, for comparing with a literal.
std::vector<double> valuesOf(const TensorView& tensor);

/// Checks the type, and that no element is off by more than `tolerance`. Equal infinities and
/// NaNs match; a tolerance of 0 compares integers exactly.
void checkClose(const TensorView& actual, const TensorView& expected, double tolerance);

/// A path below the root of the source tree.
std::string sourcePath(std::string_view relative);

/// A new folder that is removed with all that it holds.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  [[nodiscard]] std::string path(std::string_view name) const;
  /// Writes a file and gives its path.
  std::string write(std::string_view name, std::string_view contents);

 private:
  std::string root_;
};

std::string readFile(const std::string& path);

}  // namespace q8c::testing
