#pragma once

#include <algorithm>
#include <array>

#include "runtime/format/listing.h"
#include "support/private_export.h"

// Finds the bodies of loops and branches in a flat list of steps, from what each step reads.
namespace q8c::flow {

struct Statement;
/// In an order in which they can run.
using Body = std::vector<Statement>;

/// One step, or a loop or a cond with all that belongs to it.
struct Statement {
  size_t step;
  /// A loop has the first. A cond runs that if it holds, or else the second.
  std::array<Body, 2> bodies{};
  /// A loop's loop.next steps, one for each of its carries.
  std::vector<size_t> nexts{};
  /// Its loop.stack or cond.merge steps.
  std::vector<size_t> exits{};
};

inline bool hasControl(const Listing& listing) {
  return std::ranges::any_of(listing.symbols, &Symbol::dependsOnData) ||
         std::ranges::any_of(listing.steps,
                             [](const Listing::Step& step) { return step.op.isControl(); });
}

/// For steps that their ops' type inference accepts. Of the listing's constants only the number
/// matters. Fails if a value leaves its body other than by an exit.
Q8C_PRIVATE_EXPORT Result<Body> findBodies(const Listing& listing);

}  // namespace q8c::flow
