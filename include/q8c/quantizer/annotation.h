#pragma once

#include <llvm/ADT/DenseMap.h>

#include <functional>
#include <variant>

#include "q8c/ir/graph.h"
#include "q8c/quantizer/observer.h"

#pragma GCC visibility push(default)

namespace q8c {

/// An operand of a node, or else its result: PT2E's EdgeOrNode.
struct Site {
  const Node* node = nullptr;
  std::optional<unsigned> operand{};
};

/// The same observer, and so the same parameters, as another site.
struct SharedSpec {
  Site with;
};

/// Parameters that are known. A constant alone may have a scale for each channel, or levels beyond
/// int16, as a bias does. Beyond int8, it is rounded to its levels and stays float32.
struct FixedSpec {
  Floats scales = {1};
  int64_t zeroPoint = 0;
  int64_t min = -128;
  int64_t max = 127;
  std::optional<int> channelAxis{};

  bool operator==(const FixedSpec& other) const = default;
};

/// Parameters that follow from those of other sites.
struct DerivedSpec {
  std::vector<Site> from;
  std::function<FixedSpec(std::span<const FixedSpec> sources)> derive;
};

/// An operand that gets its parameters in each call.
struct DynamicSpec {
  DynamicRoundOp rounding;
};

/// A tensor that stays in float has no spec.
using Spec =
    std::variant<std::monostate, QuantSpec, SharedSpec, FixedSpec, DerivedSpec, DynamicSpec>;

/// Which of a node's tensors are quantized: PT2E's QuantizationAnnotation. Wherever one value is
/// given equal specs, it is observed and quantized once.
struct Annotation {
  /// May be shorter than the node's operands.
  std::vector<Spec> operands{};
  Spec result{};
  /// What the report says of a node that stays in float, as "why; remedy".
  std::string floatReason{};
  /// Giving a reason implies it.
  bool staysFloat = !floatReason.empty();
};

class Annotations {
 public:
  /// A node keeps its first annotation. Says whether this was that.
  bool add(const Node& node, Annotation annotation) {
    annotation.staysFloat = annotation.staysFloat || !annotation.floatReason.empty();
    return byNode_.try_emplace(&node, std::move(annotation)).second;
  }
  /// Null if the node has none. It is valid until the next is added.
  [[nodiscard]] const Annotation* of(const Node& node) const {
    const auto found = byNode_.find(&node);
    return found == byNode_.end() ? nullptr : &found->second;
  }

 private:
  llvm::DenseMap<const Node*, Annotation> byNode_{0};
};

/// Annotates any nodes of the float graph. Quantizers run in order, as in PT2E's
/// ComposableQuantizer, and q8c's own then takes the nodes that are left.
struct Quantizer {
  std::string name;
  std::function<Status(const Graph& graph, Annotations& annotations)> annotate;
};

}  // namespace q8c

#pragma GCC visibility pop
