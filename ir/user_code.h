#pragma once

#include <stdexcept>

#include "q8c/runtime/result.h"

namespace q8c {

/// Calls a plugin's function, and gives what it throws as an error that the caller can place. Other
/// exceptions, such as those that end work on Ctrl-C, pass.
template <class Call>
auto callUserCode(Call call) -> decltype(call()) {
  try {
    return call();
  } catch (const std::logic_error& failure) {
    return Error{failure.what()};
  } catch (const std::runtime_error& failure) {
    return Error{failure.what()};
  }
}

}  // namespace q8c
