#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "q8c/runtime/result.h"

namespace q8c::importer {

/// A Python object as a pickle describes it. A call is written down, and never made.
struct PickleObject {
  enum class Kind : uint8_t {
    None,
    /// Also a bool.
    Integer,
    Real,
    String,
    /// `text` is its dotted name.
    Global,
    /// A tuple or a list.
    Sequence,
    /// `items` are keys and values in turn.
    Dict,
    /// `text` is the function's dotted name, and `items` are its arguments.
    Call,
    /// Data that is kept outside the pickle. `items` identify it.
    External,
  };

  Kind kind = Kind::None;
  int64_t integer = 0;
  double real = 0;
  /// For a Sequence.
  bool isList = false;
  std::string text{};
  /// These may form cycles.
  std::vector<const PickleObject*> items{};
};

/// The objects of a pickle of protocol 2, the one that torch.save() writes.
class Pickle {
 public:
  static Result<Pickle> parse(std::string_view bytes);

  // NOLINTNEXTLINE(performance-noexcept-move-constructor): a deque's may throw.
  Pickle(Pickle&&) = default;
  Pickle& operator=(Pickle&&) = default;
  ~Pickle() = default;

  [[nodiscard]] const PickleObject& root() const { return *root_; }

 private:
  Pickle() = default;

  std::deque<PickleObject> objects_;
  const PickleObject* root_ = nullptr;
};

}  // namespace q8c::importer
