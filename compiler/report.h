#pragma once

#include "ir/graph.h"
#include "ir/target.h"

namespace q8c {

Q8C_NAMED_ENUM(Precision, None, Integer, Int8, Float)

/// What became of every op of the source graph.
struct Report {
  struct Entry {
    SourceOp source;
    Precision precision = Precision::None;
    std::string backend{};
    /// Why it runs in float.
    std::string reason{};
    int64_t macs = 0;
  };

  std::vector<Entry> nodes;
  int64_t int8Macs = 0;
  int64_t totalMacs = 0;
};

/// Reads the report off a graph that is ready for `target`.
Report buildReport(const Graph& graph, const Target& target);

}  // namespace q8c
