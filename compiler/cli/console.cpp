#include "compiler/cli/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace q8c::cli {

void printResult(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void printWarning(std::string_view message) { fmt::print(stderr, "q8c: warning: {}\n", message); }

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), isVisible_(isatty(STDERR_FILENO) != 0) {
  show(0);
}

ProgressBar::~ProgressBar() {
  if (isVisible_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::show(double done) {
  constexpr int kWidth = 30;
  const int percent = static_cast<int>(100 * done);
  if (!isVisible_ || percent == shownPercent_) return;
  shownPercent_ = percent;
  fmt::print(stderr, "\r{} [{:<{}}] {:3}%", label_, std::string(percent * kWidth / 100, '#'),
             kWidth, percent);
}

}  // namespace q8c::cli
