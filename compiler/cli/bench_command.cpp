#include "compiler/cli/commands.h"
#include "compiler/cli/console.h"
#include "compiler/cli/inputs.h"
#include "compiler/cli/programs.h"
#include "compiler/evaluation/latency.h"
#include "runtime/tuning/peak.h"
#include "support/json/writer.h"
#include "support/messages/formatting.h"

namespace q8c::cli {
namespace {

std::string milliseconds(double value) { return fmt::format("{:.4f}", value); }

double rateOf(int64_t macs, double ms) { return static_cast<double>(macs) / ms / 1e6; }

/// For each kind: its rate over that of the inner loop on all threads, or zero.
std::vector<double> sharesOfPeak(const Latency& latency, const ExecutionArguments& on) {
  std::vector<double> shares;
  if (latency.kinds.empty()) return shares;
  const tuning::PeakRates peaks = tuning::measurePeakRates(on.kernels.isa);
  for (const KindTime& kind : latency.kinds) {
    const double peak = (kind.multipliesFloats ? peaks.floats : peaks.integers) * on.threads;
    shares.push_back(kind.ms > 0 ? rateOf(kind.macs, kind.ms) / peak : 0);
  }
  return shares;
}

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
  std::vector<std::string> kinds;
  for (const double share : sharesOfPeak(latency, on)) {
    const KindTime& kind = latency.kinds[kinds.size()];
    kinds.push_back(json::object({{"kind", json::quoted(kind.name)},
                                  {"ms", milliseconds(kind.ms)},
                                  {"macs", std::to_string(kind.macs)},
                                  {"share_of_peak", fmt::format("{:.3f}", share)}}));
  }
  if (!kinds.empty()) members.push_back({"kinds", json::arrayOfLines(kinds)});
  return json::document(members);
}

std::string profileText(const Latency& latency, const ExecutionArguments& on) {
  if (latency.stages.empty()) return "";
  double total = 0;
  for (const StageTime& stage : latency.stages) total += stage.medianMs;
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
  const auto rate = [](int64_t macs, double ms) {
    return macs == 0 || ms == 0 ? "" : fmt::format("{:.1f}", rateOf(macs, ms));
  };
  std::vector<TableRow> stages{{"Node", "Op", "ms", "Share", "GMAC/s"}};
  for (const StageTime& stage : latency.stages) {
    stages.push_back({stage.name, stage.ops, milliseconds(stage.medianMs),
                      percent(stage.medianMs / total), rate(stage.macs, stage.medianMs)});
  }
  std::vector<TableRow> kinds{{"Kind", "ms", "Share", "GMAC/s", "Of the peak"}};
  for (const double share : sharesOfPeak(latency, on)) {
    const KindTime& kind = latency.kinds[kinds.size() - 1];
    kinds.push_back({kind.name, milliseconds(kind.ms), percent(kind.ms / total),
                     rate(kind.macs, kind.ms), share == 0 ? "" : percent(share)});
  }
  return formatTable(stages, 2) + "\n" + formatTable(kinds, 1);
}

std::string asText(const Latency& latency, const Executor& session, const ExecutionArguments& on) {
  const std::string device = session.program().deviceName();
  return fmt::format(
      "{}median {} ms, fastest {} ms, first result after {:.1f} ms ({} on {}, {}, arena {})\n",
      profileText(latency, on), milliseconds(latency.medianMs), milliseconds(latency.minMs),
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
