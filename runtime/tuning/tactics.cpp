#include "runtime/tuning/tactics.h"

#include <charconv>
#include <chrono>

#include "runtime/kernels/work.h"
#include "runtime/tuning/race.h"

namespace q8c::tuning {
namespace {

using kernels::Algorithm;
using kernels::Split;
using kernels::Tactic;

bool read(std::string_view text, int64_t most, int64_t& value) {
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  return failure == std::errc() && end == text.end() && value > 0 && value <= most;
}

template <class Enum>
bool read(std::string_view text, Enum& value) {
  const std::optional<Enum> parsed = parseEnum<Enum>(text);
  value = parsed.value_or(value);
  return parsed.has_value();
}

bool readWord(std::string_view word, Tactic& tactic) {
  const size_t equals = word.find('=');
  if (equals == std::string_view::npos) return word == "default";
  const std::string_view name = word.substr(0, equals);
  const std::string_view value = word.substr(equals + 1);
  if (name == "algorithm") return read(value, tactic.algorithm);
  if (name == "panels") return read(value, kernels::kMaxPanelsAtOnce, tactic.panels);
  if (name == "rows") return read(value, kernels::kMaxBlockRows, tactic.blockRows);
  return name == "split" && read(value, tactic.split);
}

}  // namespace

TacticSpace spaceOfProduct(const kernels::Loops& loops, int64_t rows, int64_t columns,
                           int threads) {
  TacticSpace space;
  if (loops.withVectorsOnly != nullptr) space.algorithms = {Algorithm::Vectors};
  for (int64_t panels = 1;
       panels < loops.products.panelsAtOnce && panels * kernels::kPanelColumns < columns; ++panels)
    space.panels.push_back(panels);
  // Of the blocks that hold all the rows, one will do.
  int64_t previous = kernels::kBlockRowStep;
  for (const int64_t blockRows : {24, 48, 96, 192, static_cast<int>(kernels::kMaxBlockRows)}) {
    if (std::exchange(previous, blockRows) < rows) space.blockRows.push_back(blockRows);
  }
  if (threads > 1) space.splits = {Split::Rows, Split::Columns};
  return space;
}

double secondsOf(FunctionRef<void()> run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Tactic findFastest(const TacticSpace& space, FunctionRef<Trial(const Tactic&)> prepare) {
  Tactic best;
  const auto settle = [&]<class T>(T Tactic::*part, const std::vector<T>& values) {
    if (values.empty()) return;
    std::vector<Tactic> candidates{best};
    for (const T value : values) candidates.emplace_back(best).*part = value;
    std::vector<Trial> trials;
    trials.reserve(candidates.size());
    for (const Tactic& candidate : candidates) trials.push_back(prepare(candidate));
    best = candidates[race(trials.size(), [&](size_t index) { return trials[index](); }).winner];
  };
  settle(&Tactic::algorithm, space.algorithms);
  settle(&Tactic::panels, space.panels);
  settle(&Tactic::blockRows, space.blockRows);
  settle(&Tactic::split, space.splits);
  return best;
}

std::string toText(const Tactic& tactic) {
  std::string text;
  if (tactic.algorithm != Algorithm::Default) text += " algorithm=" + nameOf(tactic.algorithm);
  if (tactic.panels > 0) text += fmt::format(" panels={}", tactic.panels);
  if (tactic.blockRows > 0) text += fmt::format(" rows={}", tactic.blockRows);
  if (tactic.split != Split::Default) text += " split=" + nameOf(tactic.split);
  return text.empty() ? "default" : text.substr(1);
}

std::optional<Tactic> parseTactic(std::string_view text) {
  Tactic tactic;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(' ', start), text.size());
    if (!readWord(text.substr(start, end - start), tactic)) return std::nullopt;
    start = end + 1;
  }
  return tactic;
}

std::string cpuDevice(Isa isa, int threads) {
  return fmt::format("{}, {}, {} thread{}", detail::cpuName(), nameOf(isa), threads,
                     threads == 1 ? "" : "s");
}

Tactic lookUp(TuningCache& cache, const std::string& device, const std::string& problem,
              FunctionRef<Tactic()> search) {
  if (const std::optional<std::string> text = cache.find(device, problem)) {
    if (const std::optional<Tactic> tactic = parseTactic(*text)) return *tactic;
    cache.reject(device, problem);
  }
  if (!search) return {};
  const Tactic tactic = search();
  cache.record(device, problem, toText(tactic));
  return tactic;
}

}  // namespace q8c::tuning
