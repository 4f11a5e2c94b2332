#pragma once

#include "q8c/ir/graph.h"

// For a back end whose programs are one straight list of ops.
namespace q8c {

/// The first node that flattenControl() can do nothing about, or null: a loop whose length varies,
/// or a size that depends on the data.
const Node* findUnflattenable(const Graph& graph);

/// Unrolls each loop, and has each cond compute both its bodies and choose between their results.
Status flattenControl(Graph& graph);

}  // namespace q8c
