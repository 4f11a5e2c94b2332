#pragma once

#include <functional>

#include "q8c/runtime/function_ref.h"
#include "q8c/runtime/tuning_cache.h"
#include "runtime/kernels/loops/loops.h"
#include "runtime/kernels/tactic.h"
#include "support/private_export.h"

// Finding the fastest tactic for a product on the CPU, and keeping it in a cache.
namespace q8c::tuning {

/// The values that each part of a tactic may take, besides its default.
struct TacticSpace {
  std::vector<kernels::Algorithm> algorithms{};
  std::vector<int64_t> panels{};
  std::vector<int64_t> blockRows{};
  std::vector<kernels::Split> splits{};
};

TacticSpace spaceOfProduct(const kernels::Loops& loops, int64_t rows, int64_t columns, int threads);

/// Runs the product once, and gives the seconds that it took.
using Trial = std::function<double()>;

Q8C_PRIVATE_EXPORT double secondsOf(FunctionRef<void()> run);

/// Settles one part after another, each by a race.
kernels::Tactic findFastest(const TacticSpace& space,
                            FunctionRef<Trial(const kernels::Tactic&)> prepare);

/// As a cache holds it: "default", or words such as "algorithm=winograd4 rows=48".
Q8C_PRIVATE_EXPORT std::string toText(const kernels::Tactic& tactic);
std::optional<kernels::Tactic> parseTactic(std::string_view text);

/// What a cache keeps this CPU's entries under.
Q8C_PRIVATE_EXPORT std::string cpuDevice(Isa isa, int threads);

/// The cache's tactic. If it has none: what `search` finds, which is recorded; or without a search,
/// the default.
kernels::Tactic lookUp(TuningCache& cache, const std::string& device, const std::string& problem,
                       FunctionRef<kernels::Tactic()> search);

}  // namespace q8c::tuning
