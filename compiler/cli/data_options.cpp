#include "compiler/cli/options.h"

namespace q8c::cli {
namespace {

constexpr int kMaxThreads = 1024;

constexpr const char* kDataHelp = "an .npz, .safetensors or .npy file, or a folder of them";

}  // namespace

void addThreads(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "Threads to use (default: one per available CPU)")
      ->check(CLI::Range(1, kMaxThreads).description(""));
}

CLI::Option* addData(CLI::App& command, const std::string& flag, const std::string& help,
                     DataArguments& data) {
  const CLI::Validator positive = CLI::Range(int64_t{1}, kMaxElements).description("");
  CLI::Option* option = command.add_option(flag, data.path, help + ": " + kDataHelp);
  command
      .add_option("--batch", data.limits.batch,
                  "Most samples per call, if the model's batch size is dynamic")
      ->check(positive);
  command.add_option("--max-samples", data.limits.maxSamples, "Use only this many samples")
      ->check(positive);
  return option;
}

}  // namespace q8c::cli
