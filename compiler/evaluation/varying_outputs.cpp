#include "compiler/evaluation/varying_outputs.h"

#include <llvm/ADT/DenseSet.h>

namespace q8c {
namespace {

/// In differences. Beyond this, a row is looked for only near its own place.
constexpr int64_t kSearchBudget = int64_t{1} << 24;

int64_t widthOfRows(const Dims& dims) {
  return dims.rank() > 1 ? std::max<int64_t>(dims.back(), 1) : 1;
}

template <class T>
double distance(const T* a, const T* b, int64_t width) {
  double sum = 0;
  for (int64_t i = 0; i < width; ++i)
    sum += a[i] == b[i] ? 0 : std::abs(static_cast<double>(a[i]) - static_cast<double>(b[i]));
  return sum;
}

bool addCandidates(Graph& graph) {
  llvm::DenseSet<const Node*> isChosenFrom;
  llvm::DenseSet<const Node*> isOutput;
  for (const Node* output : graph.outputs())
    (output->type().dependsOnData() ? isChosenFrom : isOutput).insert(output->operand(0));
  std::vector<Node*> candidates;
  for (Node& node : llvm::reverse(graph)) {
    if (!isChosenFrom.contains(&node) || !node.op()) continue;
    if (!isFloat(node.dtype()) || node.mayGoUnseen() || node.is<GatherOp>()) {
      isChosenFrom.insert(node.operands().begin(), node.operands().end());
    } else if (!isOutput.contains(&node)) {
      candidates.push_back(&node);
    }
  }
  for (Node* value : llvm::reverse(candidates))
    graph.addOutput(value->name() + " (of all candidates)", value);
  return !candidates.empty();
}

}  // namespace

Tensor asRows(const Tensor& output) {
  return output.reshaped({output.elements() / widthOfRows(output.dims), widthOfRows(output.dims)});
}

Tensor closestRows(const TensorView& expected, const TensorView& actual) {
  const int64_t width =
      widthOfRows(expected.dims) == widthOfRows(actual.dims) ? widthOfRows(expected.dims) : 1;
  const int64_t wanted = expected.elements() / width;
  const int64_t rows = actual.elements() / width;
  Tensor closest = Tensor::filled(expected.dtype, expected.dims, 0);
  if (wanted == 0 || rows == 0) return closest;
  const int64_t reach = kSearchBudget / expected.elements();
  withStorageType(expected.dtype, [&]<class T>(T) {
    const T* candidates = actual.values<T>().data();
    for (int64_t row = 0; row < wanted; ++row) {
      const T* want = expected.values<T>().data() + row * width;
      const int64_t own = std::min(row, rows - 1);
      std::pair best(distance(want, candidates + own * width, width), own);
      for (int64_t other = std::max<int64_t>(own - reach, 0); other < std::min(own + reach, rows);
           ++other)
        best = std::min(best, {distance(want, candidates + other * width, width), other});
      std::copy_n(candidates + best.second * width, width,
                  &closest.mutableValues<T>()[row * width]);
    }
  });
  return closest;
}

std::optional<Module> withCandidatesAsOutputs(const Module& model) {
  const auto varies = [](const Function& function) {
    return llvm::any_of(function.graph.outputs(),
                        [](const Node* output) { return output->type().dependsOnData(); });
  };
  if (llvm::none_of(model.functions, varies)) return std::nullopt;
  Module wider = model.clone();
  bool hasMore = false;
  for (Function& function : wider.functions) hasMore = addCandidates(function.graph) || hasMore;
  return hasMore ? std::optional(std::move(wider)) : std::nullopt;
}

}  // namespace q8c
