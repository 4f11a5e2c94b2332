#pragma once

#include <CLI/CLI.hpp>

#include "compiler/cli/commands.h"

// Options that several commands share.
namespace q8c::cli {

inline CLI::Validator oneOf(const std::vector<std::string>& names) {
  const auto check = [names](const std::string& word) {
    if (std::find(names.begin(), names.end(), word) != names.end()) return std::string();
    return fmt::format("'{}' is not one of {}", word, joinWithCommas(names));
  };
  return {check, ""};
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
