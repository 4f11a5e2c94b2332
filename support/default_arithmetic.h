#pragma once

#include <cfenv>

namespace q8c {

/// While it lives, this thread rounds to nearest, keeps subnormal floats and traps on nothing,
/// whatever its host has chosen for itself.
class DefaultArithmetic {
 public:
  DefaultArithmetic();
  ~DefaultArithmetic();
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;

 private:
  std::fenv_t hosts_{};
  bool isChanged_;
};

}  // namespace q8c
