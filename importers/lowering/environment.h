#pragma once

#include <deque>
#include <functional>

#include "importers/aten/value.h"

namespace q8c::importer {

/// What each name of the source graph holds, as the lowering goes along. It makes mutation
/// functional: a write gives the memory's owner a new value, and the views of that memory are
/// taken afresh when they are next read.
class Environment {
 public:
  /// Takes a view again, of any tensor that has its base's shape.
  using View = std::function<Value(const Value& base)>;

  explicit Environment(Builder& builder) : builder_(builder) {}

  // A tensor's layout must have strides.
  void define(const std::string& name, const Value& value);
  void defineView(const std::string& name, const Value& value, const std::string& base, View view);
  /// Another name for the same tensor.
  void defineAlias(const std::string& name, const std::string& other);

  [[nodiscard]] bool contains(const std::string& name) const { return names_.count(name) != 0; }
  Value read(const std::string& name);
  /// The name of the tensor that has the memory to itself, of which this one may be a view.
  [[nodiscard]] std::string ownerOf(const std::string& name) const {
    return names_.lookup(name)->owner->name.str();
  }
  [[nodiscard]] bool wasWritten(const std::string& name) const {
    return names_.lookup(name)->owner->writes > 0;
  }
  /// `value` has the type of the tensor that it replaces.
  Status write(const std::string& name, const Value& value);

 private:
  struct Slot {
    Value value;
    /// The number of writes to the memory that `value` reflects. The owner's is always current.
    unsigned writes = 0;
    Slot* owner = nullptr;
    // Only a view has these.
    Slot* base = nullptr;
    View view{};
    Builder::Source source{};
    // Only an owner has these.
    llvm::StringRef name{};
  };

  Value positionsOf(const Slot& view);

  Builder& builder_;
  std::deque<Slot> slots_;
  llvm::StringMap<Slot*> names_;
};

}  // namespace q8c::importer
