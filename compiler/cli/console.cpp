#include "compiler/cli/console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace q8c::cli {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool takesEscapes() { return isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb"; }

void printLabelled(std::string_view label, int colour, std::string_view message) {
  const bool isColoured = takesEscapes() && variable("NO_COLOR").empty();
  printNote(isColoured ? fmt::format("\033[1;{}m{}\033[0m {}\n", colour, label, message)
                       : fmt::format("{} {}\n", label, message));
}

}  // namespace

void printResult(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void printNote(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void printWarning(std::string_view message) {
  constexpr int kYellow = 33;
  printLabelled("q8c: warning:", kYellow, message);
}

void printError(std::string_view message) {
  constexpr int kRed = 31;
  printLabelled("q8c:", kRed, message);
}

ProgressBar::ProgressBar(std::string label) : label_(std::move(label)), isVisible_(takesEscapes()) {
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

CompileOptions onConsole(CompileOptions options) {
  options.listener.warn = printWarning;
  options.listener.progress = [bar = std::make_shared<std::optional<ProgressBar>>()](
                                  std::string_view task, double done) {
    if (task.empty()) return bar->reset();
    if (!*bar) bar->emplace(std::string(task));
    (*bar)->show(done);
  };
  return options;
}

}  // namespace q8c::cli
