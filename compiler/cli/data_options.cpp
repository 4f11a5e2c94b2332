#include <charconv>

#include "compiler/cli/options.h"
#include "support/text.h"

namespace q8c::cli {
namespace {

void checkUsage(const ImageOptions& options) {
  const Status status = options.check();
  if (!status.ok()) throw CLI::ValidationError(status.error().message);
}

/// "224" or "224x320". Anything else gives a side of 0.
Ints parseSides(std::string_view text) {
  Ints sides;
  for (size_t first = 0; first <= text.size();) {
    const size_t end = std::min(text.find_first_of("x,", first), text.size());
    int64_t side = 0;
    const char* stop = std::from_chars(text.data() + first, text.data() + end, side).ptr;
    sides.push_back(stop == text.data() + end ? side : 0);
    first = end + 1;
  }
  return sides;
}

void addImageOptions(CLI::App& command, ImageOptions& options) {
  const std::string group = "Images";
  const auto addSides = [&](const std::string& flag, Ints& sides, const std::string& help) {
    const auto assign = [&options, &sides](const std::string& text) {
      sides = parseSides(text);
      checkUsage(options);
    };
    command.add_option_function<std::string>(flag, assign, help)->type_name("N|HxW")->group(group);
  };
  const auto addNumbers = [&](const std::string& flag, Floats& numbers, const std::string& help) {
    const auto assign = [&options, &numbers](const Floats& given) {
      numbers = given;
      checkUsage(options);
    };
    command.add_option_function<Floats>(flag, assign, help)
        ->expected(1, 3)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->option_text("R,G,B")
        ->group(group);
  };
  addSides("--resize", options.resize, "Scale the short side to N, or both sides");
  addSides("--crop", options.crop, "Then take the centre");
  const std::vector<std::string>& filters = enumNames(Interpolation{});
  command
      .add_option_function<std::string>(
          "--interpolation",
          [&options](const std::string& name) {
            options.interpolation = parseEnum<Interpolation>(name);
          },
          fmt::format("How to resize: {} (default bilinear)", joinWithCommas(filters)))
      ->check(oneOf(filters))
      ->group(group);
  addNumbers("--mean", options.mean, "Subtract this from the pixels, which run from 0 to 1");
  addNumbers("--std", options.deviation, "Then divide by this");
}

}  // namespace

void addThreads(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "Threads to use (default: one per available CPU)")
      ->check(CLI::Range(1, ThreadPool::kMaxThreads).description(""));
}

void addDataOptions(CLI::App& command, int64_t& batch, int64_t& maxSamples, bool spreads,
                    ImageOptions& images) {
  const CLI::Validator positive = CLI::Range(int64_t{1}, kMaxElements).description("");
  command
      .add_option("--batch", batch, "Most samples per call, if the model's batch size is dynamic")
      ->check(positive);
  command
      .add_option("--max-samples", maxSamples,
                  spreads ? "Use only this many samples, from all over the data"
                          : "Use only the first N samples")
      ->check(positive);
  addImageOptions(command, images);
}

}  // namespace q8c::cli
