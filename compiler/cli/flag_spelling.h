#pragma once

#include <CLI/CLI.hpp>

// Remedies in the terms of the command that is running.
namespace q8c::cli {

/// From now on messages name options as flags, and say so where only another command has one.
/// `command` must outlive them.
void spellOptionsAsFlagsOf(const CLI::App& command);

/// The runtime knows no front end, so its remedies are in words. This gives them their flags.
std::string withFlagsForRuntime(std::string message);

}  // namespace q8c::cli
