#pragma once

#include <CLI/CLI.hpp>

#include "compiler/cli/commands.h"
#include "support/text.h"

// Options that several commands share.
namespace q8c::cli {

/// Ends parsing for a fault in a file, which is no bad usage.
struct BadInput : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The names are asked for late, since a plugin may add some.
inline CLI::Validator oneOf(const std::function<std::vector<std::string>()>& namesNow) {
  const auto check = [namesNow](const std::string& word) {
    const std::vector<std::string> names = namesNow();
    if (std::find(names.begin(), names.end(), word) != names.end()) return std::string();
    return fmt::format("'{}' is not one of {}", word, joinWithCommas(names));
  };
  return {check, ""};
}

inline CLI::Validator oneOf(const std::vector<std::string>& names) {
  return oneOf([names] { return names; });
}

template <class Enum>
void addChoice(CLI::App& command, const std::string& flag, Enum& value, const std::string& help) {
  const auto assign = [&value](const std::string& name) { value = *parseEnum<Enum>(name); };
  command
      .add_option_function<std::string>(
          flag, assign,
          fmt::format("{}: {} (default {})", help, joinWithCommas(enumNames(value)), nameOf(value)))
      ->check(oneOf(enumNames(value)));
}

void addThreads(CLI::App& command, int& threads);
/// How data becomes calls.
void addDataOptions(CLI::App& command, int64_t& batch, int64_t& maxSamples, bool spreads,
                    ImageOptions& images);
/// A flag that takes PATH or METHOD=PATH.
CLI::Option* addMethodData(CLI::App& command, const std::string& flag, std::vector<Data>& data,
                           const std::string& help);
void addCalibration(CLI::App& command, CompileArguments& arguments);
void addAccuracyTarget(CLI::App& command, CompileOptions& options);

inline constexpr std::string_view kDataHelp =
    "an .npz, .npy, .safetensors or .pt file, or a folder of them or of images";

}  // namespace q8c::cli
