#include "python/native/interpreter.h"

#include "compiler/latency.h"

namespace q8c::python {

nb::str toText(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

void raise(const Error& error) {
  const nb::object type = nb::module_::import_("q8c._errors").attr("Error");
  PyErr_SetObject(type.ptr(), toText(error.message).ptr());
  throw nb::python_error();
}

Poll signalPoll() {
  // Taking the GIL may mean waiting 5 ms for another thread.
  constexpr double kIntervalMs = 100;
  // Its copies share the clock, since each may live for less than the interval.
  return [sinceLast = std::make_shared<Stopwatch>()] {
    if (sinceLast->milliseconds() < kIntervalMs) return;
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    *sinceLast = {};
  };
}

}  // namespace q8c::python
