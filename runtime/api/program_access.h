#pragma once

#include "q8c/runtime/program.h"

namespace q8c::detail {

/// Crosses between the public class and the one that does its work.
struct ProgramAccess {
  static Program wrap(std::shared_ptr<const Executable> executable) {
    return Program(std::move(executable));
  }
};

}  // namespace q8c::detail
