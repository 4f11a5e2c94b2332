#include "compiler/cli/flag_spelling.h"

#include <llvm/ADT/StringExtras.h>

#include <filesystem>

#include "compiler/backends.h"
#include "runtime/execution/remedies.h"
#include "support/messages/option_names.h"

namespace q8c::cli {
namespace {

const CLI::App* runningCommand = nullptr;

/// Another back end may write another kind of file, for which the output's name would be refused.
std::string outputFor(std::string_view backendName) {
  if (runningCommand->get_name() != "compile") return "";
  const Result<std::shared_ptr<const Backend>> backend = makeBackend({std::string(backendName)});
  if (!backend.ok()) return "";
  const auto given = runningCommand->get_option("--output")->as<std::string>();
  const std::string wanted =
      std::filesystem::path(given).replace_extension((*backend)->suffix()).string();
  return wanted == given ? "" : " -o " + wanted;
}

std::string whereToGive(const std::string& flag) {
  if (runningCommand->get_option_no_throw(flag)) return "";
  const auto takers = runningCommand->get_parent()->get_subcommands(
      [&](const CLI::App* command) { return command->get_option_no_throw(flag) != nullptr; });
  return takers.empty() ? "" : fmt::format(" (a flag of `q8c {}`)", takers[0]->get_name());
}

std::string spellAsFlag(std::string_view name, std::string_view value) {
  std::string flag = "--" + std::string(name == "calibration" ? "calib" : name);
  std::ranges::replace(flag, '_', '-');
  if (value.empty()) return flag + whereToGive(flag);
  std::vector<std::string> uses;
  for (const llvm::StringRef each : llvm::split(value, '\n'))
    uses.push_back(flag + " " + each.str());
  return llvm::join(uses, " ") + (name == "backend" ? outputFor(value) : "") + whereToGive(flag);
}

}  // namespace

void spellOptionsAsFlagsOf(const CLI::App& command) {
  runningCommand = &command;
  spellOptionsWith(spellAsFlag);
}

std::string withFlagsForRuntime(std::string message) {
  if (!message.ends_with(kAllowClipping)) return message;
  message.resize(message.size() - kAllowClipping.size());
  return message + "pass --allow-clipping" + whereToGive("--allow-clipping");
}

}  // namespace q8c::cli
