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
CLI::Option* addData(CLI::App& command, const std::string& flag, const std::string& help,
                     DataArguments& data);
void addCalibration(CLI::App& command, CalibrationArguments& calibration);

void addAccuracyTarget(CLI::App& command, AccuracyArguments& accuracy);

}  // namespace q8c::cli
