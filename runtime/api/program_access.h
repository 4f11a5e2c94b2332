#pragma once

#include "q8c/runtime/program.h"
#include "runtime/execution/executor.h"

namespace q8c::detail {

struct ProgramParts {
  Executable::Methods methods;
  Clipping clipping;
  std::vector<std::string> names{};
};

/// Crosses between the public class and those that do its work.
struct Q8C_PRIVATE_EXPORT ProgramAccess {
  static Program wrap(Executable::Methods methods, Clipping clipping);
  static const Executable::Methods& methodsOf(const Program& program) {
    return program.parts_->methods;
  }
  /// The one that the program stands for, or else all.
  static Executable::Methods chosenOf(const Program& program) {
    return program.method_ ? Executable::Methods{methodsOf(program)[*program.method_]}
                           : methodsOf(program);
  }
};

}  // namespace q8c::detail
