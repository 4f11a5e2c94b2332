#include "compiler/cli/commands.h"
#include "compiler/cli/console.h"
#include "compiler/cli/inputs.h"
#include "compiler/cli/programs.h"
#include "compiler/files/program_files.h"
#include "runtime/execution/executor.h"
#include "runtime/tuning/race.h"
#include "runtime/tuning/tactics.h"
#include "support/messages/formatting.h"

namespace q8c::cli {
namespace {

using ProgramPtr = std::shared_ptr<const Executable>;

/// The tuned program's time over the plain one's; 1 unless it is clearly less. A product that won
/// by itself may lose among the others, as when its weights crowd theirs out of the cache.
Result<double> timeOverUntuned(const ProgramPtr& plain, const ProgramPtr& tuned, const Call& inputs,
                               int threads) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  Executor sessions[] = {Executor(plain, threads), Executor(tuned, threads)};
  for (Executor& session : sessions) Q8C_TRY(session.run(views));
  return tuning::race(std::size(sessions),
                      [&](size_t index) {
                        const auto run = [&] { static_cast<void>(sessions[index].run(views)); };
                        // The other session's threads spin for a while, and its weights fill the
                        // cache.
                        run();
                        return tuning::secondsOf(run);
                      })
      .timeOverDefault;
}

/// The method by itself, since the sizes to tune for are its own.
Result<ProgramPtr> loadToTune(const ModelArguments& program, const KernelOptions& options) {
  const Executable::Methods all =
      Q8C_TRY(Executable::loadAll(program.path, {.device = "cpu", .keepsWeights = true}));
  return Executable::create(Q8C_TRY(methodOf(all, program))->listing(), options);
}

}  // namespace

Status tuneCommand(const TuneArguments& arguments) {
  const ExecutionArguments& execution = arguments.execution;
  const std::string& path = execution.program.path;
  const std::string cachePath = tuningCachePath(execution.tuningCache);
  if (cachePath.empty()) return makeError("name a file for the results with --tuning-cache");
  Q8C_TRY(detail::checkAvailable(execution.kernels.isa).within("--isa"));
  if (!Q8C_TRY(isProgram(execution.program)))
    return makeError("{}: is not a program; make one of it with `q8c compile`", path);
  // Saving now finds a path that will not do before the work is done.
  TuningCache cache(cachePath, [](const std::string& /*soonReplaced*/) {});
  Q8C_TRY(cache.save());
  const ProgramPtr plain =
      Q8C_TRY(methodOf(Q8C_TRY(Executable::loadAll(path, execution.kernels)), execution.program));
  const Call inputs = Q8C_TRY(timedInputs(*plain, execution.input));

  TuningCache found;
  KernelOptions options = execution.kernels;
  options.tuning = &found;
  options.tunes = true;
  options.tunedThreads = execution.threads;
  options.tunedSizes =
      Q8C_TRY(plain->signature().bind(std::vector<TensorView>(inputs.begin(), inputs.end())));
  const ProgramPtr tuned = Q8C_TRY(loadToTune(execution.program, options));
  const std::string device = tuning::cpuDevice(options.isa, options.tunedThreads);
  const std::map<std::string, std::string> winners = found.entriesOf(device);
  if (winners.empty()) {
    printResult("The program has no int8 product to tune.\n");
    return {};
  }

  const double ratio =
      Q8C_TRY(timeOverUntuned(plain, tuned, inputs, execution.threads).within(path));
  std::vector<TableRow> rows{
      {options.tunedSizes.empty() ? "Product" : "Product, named by the example's sizes",
       "Fastest by itself"}};
  for (const auto& [problem, choice] : winners) {
    rows.push_back({problem, choice});
    // Another program may have gained from its entry for the same product.
    if (ratio < 1 || !cache.find(device, problem))
      cache.record(device, problem, ratio < 1 ? choice : tuning::toText({}));
  }
  Q8C_TRY(cache.save());
  printResult(fmt::format(
      "{}\n{}\nSaved to {} for {}.\n", formatTable(rows, 2),
      ratio < 1 ? fmt::format("With these, the program takes {:.0f}% less time.", 100 * (1 - ratio))
                : "The whole program is not clearly faster with these, so they are not kept.",
      cachePath, device));
  return {};
}

}  // namespace q8c::cli
