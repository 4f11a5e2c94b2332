#pragma once

#include "python/native/interpreter.h"

namespace q8c::python {

/// Takes the keywords of q8c.compile, as _options.py has brought them into form. Those that are
/// data or functions are not among them.
CompileOptions toOptions(const nb::dict& keywords);

/// Raises unless the name is one of the enum's.
template <class Enum>
Enum toEnum(std::string_view option, const std::string& name) {
  if (const std::optional<Enum> value = parseEnum<Enum>(name)) return *value;
  std::string known;
  for (const std::string& each : enumNames(Enum{})) known += (known.empty() ? "" : ", ") + each;
  raise(makeError("`{}`: '{}' is not one of {}", option, name, known));
}

}  // namespace q8c::python
