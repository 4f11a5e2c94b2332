#include "tests/support/testing.h"

#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

namespace q8c::testing {

void checkContains(const std::string& text, std::string_view part) {
  INFO("looking for \"" << part << "\" in:\n" << text);
  CHECK(text.find(part) != std::string::npos);
}

Tensor randomTensor(DType dtype, const Dims& dims, unsigned seed) {
  std::mt19937_64 bits(seed);
  Tensor tensor(dtype, dims);
  withStorageType(dtype, [&]<class T>(T) {
    for (T& element : tensor.mutableValues<T>()) {
      if constexpr (std::is_floating_point_v<T>) {
        element = static_cast<float>(bits() >> 40) * 0x1p-23F - 1;
      } else {
        element = static_cast<T>(dtype == DType::Bool ? bits() & 1 : bits());
      }
    }
  });
  return tensor;
}

std::vector<double> valuesOf(const TensorView& tensor) {
  std::vector<double> values;
  for (int64_t i = 0; i < tensor.elements(); ++i) values.push_back(tensor.valueAt(i));
  return values;
}

void checkClose(const TensorView& actual, const TensorView& expected, double tolerance) {
  REQUIRE(actual.type().str() == expected.type().str());
  if (actual.bytes() == 0 || std::memcmp(actual.data, expected.data, actual.bytes()) == 0) return;
  for (int64_t i = 0; i < actual.elements(); ++i) {
    const double got = actual.valueAt(i);
    const double want = expected.valueAt(i);
    if (got == want || (std::isnan(got) && std::isnan(want))) continue;
    if (!(std::abs(got - want) <= tolerance)) {
      FAIL("element " << i << " of " << actual.type().str() << " is " << got << ", not " << want);
    }
  }
  if (tolerance == 0 && !isFloat(actual.dtype)) FAIL("integers differ beyond a double's digits");
}

std::string sourcePath(std::string_view relative) {
  return fmt::format("{}/{}", Q8C_SOURCE_DIR, relative);
}

TempFolder::TempFolder() {
  // Windows has no mkdtemp.
  namespace fs = std::filesystem;
  std::random_device random;
  do {
    root_ = (fs::temp_directory_path() / fmt::format("q8c-test-{:08x}", random())).generic_string();
  } while (!fs::create_directory(root_));
  fs::permissions(root_, fs::perms::owner_all);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string TempFolder::path(std::string_view name) const {
  return fmt::format("{}/{}", root_, name);
}

std::string TempFolder::write(std::string_view name, std::string_view contents) {
  std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
  std::ofstream(path(name), std::ios::binary) << contents;
  return path(name);
}

std::string readFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  INFO(path);
  REQUIRE(file.is_open());
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

}  // namespace q8c::testing
