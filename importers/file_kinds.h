#pragma once

#include <optional>
#include <string>
#include <vector>

#include "q8c/runtime/result.h"

// Tells what a file is that was given as a model and is none.
namespace q8c::importer {

/// As in "an ONNX model". Empty if it is nothing known.
std::optional<std::string> kindOfFile(std::string_view bytes);
std::string kindOfZip(const std::vector<std::string>& entries);

/// Says what the file is, and how to export a model.
Error notAModel(std::string_view kind);

}  // namespace q8c::importer
