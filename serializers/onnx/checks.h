#pragma once

#include "serializers/onnx/translation.h"

namespace q8c::onnx {

/// What must hold in each call: the export's conditions on sizes, and the model's assertions. ONNX
/// has no op that only fails, and runtimes may drop what no output needs, so one output is made to
/// depend on them all.
class Checks {
 public:
  explicit Checks(Translation& out) : out_(out) {}

  /// `ports` are the values of the graph's inputs.
  void addSizes(const Graph& graph, llvm::ArrayRef<Value> ports);
  void addAssertion(const Node& node);
  /// Also gives the node's symbol its value.
  void addSize(const Node& node);
  /// A zero that comes once all checks have passed, and its place among the checks around a body.
  Value passed();
  void include(const Value& zero) { passed_.push_back(zero); }
  /// The same value, once all checks have passed.
  Value after(const Value& value, int rank);

 private:
  void add(const Value& isBad, const std::string& what);

  Translation& out_;
  /// Each is one zero.
  std::vector<Value> passed_;
};

}  // namespace q8c::onnx
