#pragma once

#include <nanobind/nanobind.h>

#include <stdexcept>

#include "q8c/compiler/options.h"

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

/// A path or a name. Raises if it holds a null byte.
std::string toWord(const nb::bytes& bytes);

/// Raises q8c's Error.
[[noreturn]] void raise(const Error& error);

/// Lets Python's signal handlers run, at most a few times a second, and throws what they raise.
std::function<void()> signalPoll();

/// Appends each warning to a list, which must outlive it. It needs no GIL.
std::function<void(const std::string&)> warnerInto(nb::handle list);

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

}  // namespace q8c::python
