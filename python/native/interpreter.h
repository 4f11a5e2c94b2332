#pragma once

#include <nanobind/nanobind.h>

#include <stdexcept>

#include "compiler/cli/console.h"
#include "compiler/cpu_evaluator.h"

// Working without the GIL, and reporting back to Python.
namespace q8c::python {

namespace nb = nanobind;

// Python ends a daemon thread that asks for the GIL while it exits, which would abort the process
// from a destructor. These two leave such a thread waiting instead.

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* state_;
};

class HeldGil {
 public:
  HeldGil();
  ~HeldGil() { PyGILState_Release(state_); }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;

 private:
  PyGILState_STATE state_{};
};

/// Bytes that are not UTF-8, as a model's names may hold, are replaced.
nb::str toText(std::string_view text);

/// A path or a flag. Raises if it holds a null byte.
std::string toWord(const nb::bytes& bytes);

/// Raises q8c's Error.
[[noreturn]] void raise(const Error& error);

/// Lets Python's signal handlers run, at most a few times a second, and throws what they raise.
Poll signalPoll();

/// Does work that gives a Result, and raises its error.
template <class Work>
auto withoutGil(Work work) {
  auto result = [&] {
    const ReleasedGil released;
    return work();
  }();
  if (!result.ok()) raise(result.error());
  return result.take();
}

/// Also appends its warnings to a list, even if it fails.
template <class Work>
auto withoutGil(nb::list& warnings, Work work) {
  cli::WarningCapture capture;
  return withoutGil([&] {
    auto result = work();
    const HeldGil held;
    for (const std::string& message : capture.messages) warnings.append(toText(message));
    return result;
  });
}

}  // namespace q8c::python
