#include "compiler/cli/commands.h"
#include "compiler/cli/console.h"
#include "compiler/cli/inputs.h"
#include "compiler/cli/programs.h"
#include "compiler/evaluation/latency.h"
#include "support/json/writer.h"
#include "support/messages/formatting.h"

namespace q8c::cli {
namespace {

std::string milliseconds(double value) { return fmt::format("{:.4f}", value); }

std::string asJson(const Latency& latency, const Executor& session, const ExecutionArguments& on) {
  std::vector<json::Member> members{{"median_ms", fmt::format("{:.6g}", latency.medianMs)},
                                    {"min_ms", fmt::format("{:.6g}", latency.minMs)},
                                    {"first_result_ms", fmt::format("{:.6g}", latency.firstMs)},
                                    {"calls", std::to_string(latency.calls)},
                                    {"threads", std::to_string(on.threads)},
                                    {"isa", json::quoted(nameOf(on.kernels.isa))},
                                    {"arena_bytes", std::to_string(session.arenaBytes())}};
  std::vector<std::string> steps;
  steps.reserve(latency.stages.size());
  for (const StageTime& stage : latency.stages) {
    steps.push_back(json::object({{"name", json::quoted(stage.name)},
                                  {"op", json::quoted(stage.ops)},
                                  {"median_ms", milliseconds(stage.medianMs)},
                                  {"min_ms", milliseconds(stage.minMs)},
                                  {"macs", std::to_string(stage.macs)}}));
  }
  if (!steps.empty()) members.push_back({"steps", json::arrayOfLines(steps)});
  return json::document(members);
}

std::string profileText(const Latency& latency) {
  if (latency.stages.empty()) return "";
  double total = 0;
  for (const StageTime& stage : latency.stages) total += stage.medianMs;
  std::vector<TableRow> rows{{"Node", "Op", "ms", "Share", "GMAC/s"}};
  for (const StageTime& stage : latency.stages) {
    const double rate = static_cast<double>(stage.macs) / stage.medianMs / 1e6;
    rows.push_back({stage.name, stage.ops, milliseconds(stage.medianMs),
                    fmt::format("{:.1f}%", 100 * stage.medianMs / total),
                    stage.macs == 0 ? "" : fmt::format("{:.1f}", rate)});
  }
  return formatTable(rows, 2);
}

std::string asText(const Latency& latency, const Executor& session, const ExecutionArguments& on) {
  const std::string device = session.program().deviceName();
  return fmt::format(
      "{}median {} ms, fastest {} ms, first result after {:.1f} ms ({} on {}, {}, arena {})\n",
      profileText(latency), milliseconds(latency.medianMs), milliseconds(latency.minMs),
      latency.firstMs, counted(latency.calls, "call"), counted(on.threads, "thread"),
      nameOf(on.kernels.isa) + (device.empty() ? "" : " and " + device),
      withPrefix(static_cast<double>(session.arenaBytes()), "B"));
}

}  // namespace

Status benchCommand(const BenchArguments& arguments) {
  const ExecutionArguments& execution = arguments.execution;
  const Stopwatch loading;
  // Seeded input is nobody's data, and its results go nowhere.
  Executor session(Q8C_TRY(openProgram(execution)), execution.threads,
                   execution.input.path.empty() ? Clipping::Allowed : execution.clipping);
  const double loadMs = loading.milliseconds();
  const Call inputs = Q8C_TRY(timedInputs(session.program(), execution.input));
  Latency latency = Q8C_TRY(measureLatency(session, inputs, {arguments.seconds, arguments.profile})
                                .within(execution.program.path));
  latency.firstMs += loadMs;
  printResult((arguments.json ? asJson : asText)(latency, session, execution));
  return {};
}

}  // namespace q8c::cli
