// libFuzzer's entry points. Q8C_FUZZ_TARGET names the target; scripts/fuzz sets it.

#include <fmt/core.h>
#if defined(__linux__)
#include <sys/sysinfo.h>
#endif

#include <cstdlib>
#include <random>
#include <string>

#include "tests/fuzz/aten_calls.h"
#include "tests/fuzz/targets.h"

namespace {

const q8c::fuzz::Target& chosenTarget() {
  const char* name = std::getenv("Q8C_FUZZ_TARGET");
  if (const auto* target = q8c::fuzz::findTarget(name ? name : "")) return *target;
  fmt::print(stderr, "Set Q8C_FUZZ_TARGET to one of:");
  for (const q8c::fuzz::Target& target : q8c::fuzz::allTargets())
    fmt::print(stderr, " {}", target.name);
  fmt::print(stderr, "\n");
  std::exit(2);
}

/// The first run of these characters from a position on.
std::string_view tokenAfter(std::string_view text, size_t position, std::string_view characters) {
  const size_t found = text.find_first_of(characters, position);
  if (found == std::string_view::npos) return {};
  const size_t start = text.find_last_not_of(characters, found) + 1;
  return text.substr(start, text.find_first_not_of(characters, found) - start);
}

/// Replaces a number with an awkward one, or a word with another of the text's: the syntax holds.
std::string withAnotherToken(std::string_view text, std::minstd_rand& bits) {
  constexpr std::string_view kDigits = "-0123456789";
  constexpr std::string_view kWord =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.0123456789";
  constexpr std::string_view kNumbers[] = {"0",
                                           "1",
                                           "2",
                                           "3",
                                           "-1",
                                           "-2",
                                           "7",
                                           "9",
                                           "128",
                                           "65536",
                                           "2147483647",
                                           "4294967296",
                                           "1099511627776",
                                           "9223372036854775807",
                                           "-9223372036854775808",
                                           "1e38",
                                           "1e-40"};
  const bool isNumber = bits() % 2 == 0;
  const std::string_view old = tokenAfter(text, bits() % text.size(), isNumber ? kDigits : kWord);
  const std::string_view other = isNumber ? kNumbers[bits() % std::size(kNumbers)]
                                          : tokenAfter(text, bits() % text.size(), kWord);
  std::string result(text);
  return old.empty() ? result : result.replace(old.data() - text.data(), old.size(), other);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer and the C library name these.
extern "C" {

#if defined(__linux__)
/// A machine with little memory, so that q8c refuses a large tensor before the sanitizer aborts.
int sysinfo(struct sysinfo* info) noexcept {
  *info = {};
  info->totalram = 64 << 20;
  info->mem_unit = 1;
  return 0;
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const q8c::fuzz::Target& target = chosenTarget();
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  static const bool showsCalls = std::getenv("Q8C_FUZZ_SHOW_CALLS") != nullptr;
  if (showsCalls) fmt::print(stderr, "{}\n", q8c::fuzz::atenCallsFrom(bytes));
  target.run(bytes);
  return 0;
}

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t maxSize);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t maxSize, unsigned seed) {
  static const bool hasText = chosenTarget().name != "program" && chosenTarget().name != "calls";
  std::minstd_rand bits(seed);
  if (!hasText || size == 0 || bits() % 3 == 0) return LLVMFuzzerMutate(data, size, maxSize);
  auto* text = reinterpret_cast<char*>(data);
  return withAnotherToken({text, size}, bits).copy(text, maxSize);
}
}
// NOLINTEND(readability-identifier-naming)
