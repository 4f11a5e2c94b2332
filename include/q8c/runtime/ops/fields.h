#pragma once

#include <limits>
#include <variant>

#include "q8c/runtime/tensor_type.h"

/// Lists the members of an op that are its attributes. Printing, parsing, comparing and
/// serializing derive from this list. A member that has fields of its own is flattened.
#define Q8C_FIELDS(...) \
  void listFields(::q8c::detail::FieldList& list) { list.addAll(#__VA_ARGS__, __VA_ARGS__); }

namespace q8c {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using OperandTypes = std::span<const TensorType>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// How many operands an op takes.
struct Arity {
  size_t min;
  size_t max = min;
};

namespace detail {

/// References to the attribute members of one op.
struct FieldList {
  struct EnumRef {
    uint8_t* value;
    const std::vector<std::string>* names;
  };
  struct Field {
    std::string name;
    std::variant<bool*, int64_t*, float*, EnumRef, std::string*, Ints*, Floats*, Size*, Shape*>
        member;
  };

  std::vector<Field> fields;

  template <class... Members>
  void addAll(std::string_view identifiers, Members&... members) {
    const std::vector<std::string> names = snakeCaseList(identifiers);
    auto name = names.begin();
    (add(*name++, members), ...);
  }

 private:
  template <class Member>
  void add(const std::string& name, Member& member) {
    if constexpr (std::is_enum_v<Member>) {
      static_assert(sizeof(Member) == 1, "define it with Q8C_NAMED_ENUM");
      fields.push_back({name, EnumRef{reinterpret_cast<uint8_t*>(&member), &enumNames(member)}});
    } else if constexpr (requires { member.listFields(*this); }) {
      member.listFields(*this);
    } else {
      fields.push_back({name, &member});
    }
  }
};

}  // namespace detail
}  // namespace q8c
