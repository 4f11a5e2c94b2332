#pragma once

#include "importers/aten/value.h"

// Loops and branches for lowerings. Their values may be complex, or numbers.
namespace q8c::importer {

/// From its making until close(), the builder's new nodes are in its body.
class Loop {
 public:
  Loop(Builder& builder, const Size& count);

  /// The number of the iteration.
  [[nodiscard]] const Value& index() const { return index_; }
  /// The entry of the first axis that the iteration is at.
  [[nodiscard]] Value entryOf(const Value& x) const;
  Value carry(const Value& first, bool isCondition = false);
  void close() { builder_.body = outer_; }

  // These come after close().
  Value next(const Value& carry, const Value& value);
  Value stack(const Value& value);

 private:
  Builder& builder_;
  Node* outer_;
  Size count_;
  Value index_;
};

/// From its making the builder's new nodes are in the first body, and after otherwise() in the
/// second.
class Branches {
 public:
  Branches(Builder& builder, const Value& holds);

  [[nodiscard]] Status status() const { return cond_.error() ? *cond_.error() : Status(); }
  void otherwise() { enter(true); }
  void close() { builder_.body = outer_; }
  /// Comes after close(). The two may differ in size.
  Value merge(const Value& a, const Value& b);

 private:
  void enter(bool otherwise);

  Builder& builder_;
  Node* outer_;
  Value cond_;
  /// So that results which agree in both branches agree afterwards.
  std::map<std::pair<std::string, std::string>, Size> mergedSizes_;
};

}  // namespace q8c::importer
