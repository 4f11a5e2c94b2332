#pragma once

#include <span>

#include "q8c/runtime/size.h"

// PyTorch records sizes in SymPy's constructor syntax, as in
// "Add(Mul(Integer(2), Symbol('s0', positive=True, integer=True)), Integer(1))".
namespace q8c::importer {

/// The names of the symbols, in the order in which they appear.
std::vector<std::string> symbolsInSympy(std::string_view text);

Result<Size> parseSympy(std::string_view text, std::span<const Symbol> symbols);

}  // namespace q8c::importer
