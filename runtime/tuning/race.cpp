#include "runtime/tuning/race.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace q8c::tuning {
namespace {

/// A smaller gain may well be noise.
constexpr double kClearGain = 0.97;

/// Long runs need few rounds, so a race ends early once it has taken this long.
constexpr double kEnoughSeconds = 0.25;
constexpr int kLeastRounds = 7;
constexpr int kMostRounds = 31;

/// How far behind the leader a candidate may be. The first round also warms the caches.
double slackAfter(int rounds) { return rounds < 2 ? 3 : rounds < 4 ? 1.3 : 1.1; }

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

struct Runner {
  size_t candidate;
  double best = INFINITY;
  std::vector<double> overDefault{};
};

}  // namespace

RaceResult race(size_t candidates, FunctionRef<double(size_t candidate)> secondsOf) {
  std::vector<Runner> runners;
  runners.reserve(candidates);
  for (size_t candidate = 0; candidate < candidates; ++candidate) runners.push_back({candidate});
  double spent = 0;
  for (int rounds = 1; rounds <= kMostRounds && runners.size() > 1; ++rounds) {
    double ofDefault = 0;
    double leader = INFINITY;
    for (Runner& runner : runners) {
      // A clock may be too coarse to see a small problem.
      const double seconds = std::max(secondsOf(runner.candidate), 1e-9);
      if (runner.candidate == 0) ofDefault = seconds;
      if (std::isfinite(seconds)) spent += seconds;
      runner.best = std::min(runner.best, seconds);
      runner.overDefault.push_back(std::isfinite(seconds) ? seconds / ofDefault : INFINITY);
      leader = std::min(leader, runner.best);
    }
    // The default stays, as the yardstick.
    std::erase_if(runners, [&](const Runner& runner) {
      return runner.candidate != 0 && !(runner.best < leader * slackAfter(rounds));
    });
    if (rounds >= kLeastRounds && spent > kEnoughSeconds) break;
  }

  RaceResult result{0, 1};
  for (const Runner& runner : runners) {
    if (runner.candidate == 0) continue;
    const double ratio = median(runner.overDefault);
    if (ratio < std::min(kClearGain, result.timeOverDefault)) result = {runner.candidate, ratio};
  }
  return result;
}

}  // namespace q8c::tuning
