#pragma once

#include "runtime/execution/schedule/schedule.h"

namespace q8c {

/// Finds the sizes of each step's result for one call. Kernels trust their operands, so this is the
/// ops' own type inference, with all its checks. It only leaves out what cannot turn out otherwise
/// than it did when the program loaded, or than it just did for a like step.
class Sizing {
 public:
  /// Takes the steps in order, each with the types that loading found.
  void add(const Listing::Step& step, std::span<const KernelOperand> values);

  /// Gives the schedule, which has the inputs and constants, a task for each step.
  Status addTasks(const Listing& listing, const Bindings& bindings,
                  schedule::Schedule& schedule) const;

 private:
  struct Rule {
    /// The step's op, or one without its scales that checks the same sizes.
    Op op;
    /// How many of the first operands that one takes as floats.
    size_t floats = 0;
    bool hasSymbols = false;
    /// Its sizes are those at the example, which hold for every call if it `isFixed`.
    TensorView result{};
    bool isFixed = false;
    /// An earlier step with the same rule, whose operands had the same sizes at the example.
    std::optional<size_t> twin{};
  };

  static Rule ruleFor(const Op& op, std::span<const TensorType* const> operands);

  std::vector<Rule> rules_;
  /// For each value so far, whether its sizes are the same in every call.
  std::vector<bool> isFixed_;
  /// The steps that have no twin, by their op's name and their operands at the example.
  std::multimap<std::pair<std::string_view, Ints>, size_t> originals_;
};

}  // namespace q8c
