#pragma once

#include <string>

#include "q8c/compiler/options.h"

namespace q8c::cli {

void printResult(std::string_view text);
/// Progress and diagnostics, to stderr.
void printNote(std::string_view text);
// These have colour on a terminal, unless NO_COLOR is set.
void printWarning(std::string_view message);
void printError(std::string_view message);

/// A bar on stderr that clears itself. It stays silent unless stderr is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// `done` runs from 0 to 1.
  void show(double done);

 private:
  std::string label_;
  bool isVisible_;
  int shownPercent_ = -1;
};

/// The options with a listener that prints warnings and shows a bar.
CompileOptions onConsole(CompileOptions options);

}  // namespace q8c::cli
