#include "python/native/interpreter.h"

#include <unistd.h>

#include "compiler/evaluation/latency.h"

namespace q8c::python {
namespace {

void waitIfEnded(FunctionRef<void()> takeGil) {
  try {
    takeGil();
  } catch (...) {
    while (true) pause();
  }
}

}  // namespace

ReleasedGil::~ReleasedGil() {
  waitIfEnded([this] { PyEval_RestoreThread(state_); });
}

HeldGil::HeldGil() {
  // By then the thread's state may be gone.
  while (Py_IsInitialized() == 0) pause();
  waitIfEnded([this] { state_ = PyGILState_Ensure(); });
}

nb::str toText(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size.
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

std::string toWord(const nb::bytes& bytes) {
  std::string word = bytes.c_str();
  if (word.size() != bytes.size()) throw nb::value_error("embedded null byte");
  return word;
}

void raise(const Error& error) {
  const nb::object type = nb::module_::import_("q8c._errors").attr("Error");
  PyErr_SetObject(type.ptr(), toText(error.message).ptr());
  throw nb::python_error();
}

std::function<void(const std::string&)> warnerInto(nb::handle list) {
  return [list](const std::string& message) {
    const HeldGil held;
    list.attr("append")(toText(message));
  };
}

std::function<void()> signalPoll() {
  // Taking the GIL may mean waiting 5 ms for another thread.
  constexpr double kIntervalMs = 100;
  // An object that is destroyed as Python exits may still run a program.
  if (Py_IsInitialized() == 0) return [] {};
  // Its copies share the clock, since each may live for less than the interval.
  return [sinceLast = std::make_shared<Stopwatch>()] {
    if (sinceLast->milliseconds() < kIntervalMs) return;
    const HeldGil held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    *sinceLast = {};
  };
}

}  // namespace q8c::python
