#pragma once

#include <set>

#include "importers/aten/bodies.h"
#include "importers/lowering/environment.h"
#include "importers/source_graph.h"

namespace q8c::importer {

/// Lowers the markers around bodies. Memory that a body writes to becomes one more of its results.
class ControlFlow {
 public:
  using Resolver = std::function<Value(const Argument&)>;

  ControlFlow(Builder& builder, Environment& names, Resolver resolve)
      : builder_(builder), names_(names), resolve_(std::move(resolve)) {}

  /// Gives a value for each of the marker's results, None for a token. `written` are the tensors
  /// that the bodies after a first marker may write to.
  Result<Values> lower(const SourceNode& marker, const std::set<std::string>& written);

 private:
  /// A loop or a cond whose last marker is yet to come.
  struct Open {
    std::optional<Loop> loop{};
    std::optional<Branches> branches{};
    /// A loop's carries, or the results of a cond's first body.
    Values values{};
    Value condition{};
    /// The owners of the memory, each with its value at the start of a body and, for a cond, at the
    /// end of the first.
    std::vector<std::string> written{};
    Values before{};
    Values after{};
  };

  [[nodiscard]] Values valuesOf(const Argument& list) const;
  Open& open(const std::set<std::string>& written);
  Result<Values> lowerElse(const SourceNode& marker);
  Result<Values> lowerEndIf(const SourceNode& marker);
  Result<Values> lowerLoop(const SourceNode& marker, Open& opened);
  Result<Values> lowerEndLoop(const SourceNode& marker);

  Builder& builder_;
  Environment& names_;
  Resolver resolve_;
  std::deque<Open> open_;
};

}  // namespace q8c::importer
