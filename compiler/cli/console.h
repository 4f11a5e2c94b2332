#pragma once

#include <string>

namespace q8c::cli {

void printResult(std::string_view text);
void printWarning(std::string_view message);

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
