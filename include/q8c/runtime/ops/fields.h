#pragma once

#include <limits>
#include <variant>

#include "q8c/runtime/tensor_type.h"

/// Lists the members of an op that are its attributes. Printing, parsing, comparing and
/// serializing derive from this list. A member that has fields of its own is flattened, and
/// its name goes before theirs if it declares kPrefixesFields.
#define Q8C_FIELDS(...) \
  void listFields(::q8c::detail::FieldList& list) { list.addAll(#__VA_ARGS__, __VA_ARGS__); }

#pragma GCC visibility push(default)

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

  std::vector<Field> fields{};
  /// Spelling the names takes far longer than finding the members.
  bool wantsNames = true;

  template <class... Members>
  void addAll(std::string_view identifiers, Members&... members) {
    const std::vector<std::string> names =
        wantsNames ? snakeCaseList(identifiers) : std::vector<std::string>(sizeof...(members));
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
      size_t first = fields.size();
      member.listFields(*this);
      if constexpr (requires { Member::kPrefixesFields; }) {
        for (; first < fields.size(); ++first) fields[first].name.insert(0, name + "_");
      }
    } else {
      fields.push_back({name, &member});
    }
  }
};

}  // namespace detail
}  // namespace q8c

#pragma GCC visibility pop
