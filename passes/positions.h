#pragma once

#include "q8c/ir/graph.h"

// An importer says where a write goes by numbering all of a tensor's elements, and taking the same
// view of the numbers as the model takes of the tensor. That costs the size of the tensor. Here the
// view becomes arithmetic, which costs the size of the write.
namespace q8c {

/// Where each element of a value lies in another, which reshapes, permutes and slices made it from.
class Placement {
 public:
  /// Goes back as far as such ops do, or until `base`.
  explicit Placement(const Node& value, const Node* base = nullptr);

  [[nodiscard]] const Node& base() const { return *base_; }
  /// Whether it only reshapes its base.
  [[nodiscard]] bool isIdentity() const;
  /// Whether the two take the same elements of their bases, in the same order.
  [[nodiscard]] bool takesSameAs(const Placement& other) const;

  // These add int64 ops before `user`, and give positions in the base.

  /// Those of all the value's elements.
  Result<Node*> positions(Graph& graph, Node& user) const;
  /// Those that a gather of the value would take.
  Result<Node*> gathered(Graph& graph, Node& user, int64_t axis, Node* indices) const;
  /// Those of the value's elements at `flat` positions.
  Result<Node*> positionsAt(Graph& graph, Node& user, Node* flat) const;

  /// Evenly spaced elements.
  struct Grid {
    Shape sizes;
    Shape strides;
    Size offset = 0;

    bool operator==(const Grid& other) const = default;
  };

 private:
  /// Each chooses among the elements of the one before, in row-major order.
  std::vector<Grid> grids_;
  const Node* base_;
};

}  // namespace q8c
