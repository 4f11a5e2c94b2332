#pragma once

#include "q8c/runtime/size.h"

namespace q8c {

inline Bindings exampleBindings(std::span<const Symbol> symbols) {
  Bindings bindings;
  for (const Symbol& symbol : symbols) bindings[symbol.name] = symbol.example;
  return bindings;
}

}  // namespace q8c
