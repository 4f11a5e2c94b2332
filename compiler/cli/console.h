#pragma once

#include <string>
#include <vector>

namespace q8c::cli {

void printResult(std::string_view text);
/// Progress and diagnostics, to stderr.
void printNote(std::string_view text);
// These have colour on a terminal, unless NO_COLOR is set.
void printWarning(std::string_view message);
void printError(std::string_view message);

/// While it exists, this thread's warnings go to it and are not printed.
class WarningCapture {
 public:
  WarningCapture();
  ~WarningCapture();
  WarningCapture(const WarningCapture&) = delete;
  WarningCapture& operator=(const WarningCapture&) = delete;

  std::vector<std::string> messages;

 private:
  WarningCapture* outer_;
};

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

}  // namespace q8c::cli
