#pragma once

#include "q8c/ir/graph.h"

#pragma GCC visibility push(default)

namespace q8c {

/// A graph that is called by name.
struct Function {
  std::string name;
  Graph graph;
};

/// A whole model. Its functions become the methods of one program. States of one name are one
/// state, and equal constants are stored and packed once, whichever functions read them.
struct Module {
  std::vector<Function> functions{};

  /// One function, under the default name.
  static Module of(Graph graph);

  [[nodiscard]] Module clone() const;
  /// The position of a function. The only one needs no name.
  [[nodiscard]] Result<size_t> find(std::string_view name) const;

  /// Makes equal constants share their elements.
  void shareConstants();
};

}  // namespace q8c

#pragma GCC visibility pop
