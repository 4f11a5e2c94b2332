#pragma once

#include "importers/aten/schema.h"
#include "importers/aten/value.h"
#include "q8c/runtime/function_ref.h"

namespace q8c::importer {

/// The arguments of one call, checked against its schema and completed with the defaults. Reading
/// them cannot fail. A list that is None reads as empty.
class Args {
 public:
  /// The value of a name, or a failure.
  using Resolver = FunctionRef<Value(const std::string&)>;

  static Result<Args> bind(const Schema& schema, const SourceNode& node, Builder& builder,
                           Resolver resolve);

  /// A tensor, a number or None.
  const Value& operator[](std::string_view name) const { return find(name).value; }
  /// The first argument, whatever its name.
  [[nodiscard]] const Value& self() const { return bound_[0].value; }
  [[nodiscard]] bool has(std::string_view name) const { return !find(name).isNone; }

  [[nodiscard]] bool flag(std::string_view name) const { return real(name) != 0; }
  [[nodiscard]] double real(std::string_view name) const { return *(*this)[name].literal(); }
  [[nodiscard]] int64_t integer(std::string_view name) const { return size(name).value(); }
  [[nodiscard]] Size size(std::string_view name) const { return *(*this)[name].integer(); }
  [[nodiscard]] const std::string& text(std::string_view name) const { return find(name).text; }
  /// Empty for None.
  [[nodiscard]] std::optional<DType> dtype(std::string_view name) const;
  [[nodiscard]] const Values& values(std::string_view name) const { return find(name).items; }
  [[nodiscard]] Ints integers(std::string_view name) const;
  [[nodiscard]] Shape sizes(std::string_view name) const;
  /// The `dtype` argument, or `fallback` for None.
  [[nodiscard]] DType dtypeOr(DType fallback) const { return dtype("dtype").value_or(fallback); }
  /// Whether the schema has this parameter, for lowerings that serve several overloads.
  [[nodiscard]] bool takes(std::string_view name) const { return schema_->find(name).has_value(); }
  /// Whether the schema has this parameter, and it is not None.
  [[nodiscard]] bool isGiven(std::string_view name) const { return takes(name) && has(name); }
  /// By position, for overloads that name their parameters differently.
  [[nodiscard]] const Value& at(size_t position) const { return bound_[position].value; }
  /// The axis of self() that a `dim` argument means.
  [[nodiscard]] Result<int64_t> axis(std::string_view name) const;

  /// For lowerings that have no tensor to start from.
  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] const Schema& schema() const { return *schema_; }
  [[nodiscard]] bool asksForComplex() const {
    return isGiven("dtype") && text("dtype").starts_with("complex");
  }
  [[nodiscard]] bool involvesComplex() const;
  /// The same call, with each tensor and number as `change` gives it.
  [[nodiscard]] Args changed(FunctionRef<Value(const Parameter&, const Value&)> change) const;

  /// How many results the call names.
  [[nodiscard]] size_t resultCount() const { return resultCount_; }
  /// The tensor of which a result may be a view: self(), or an entry of the schema's viewed list.
  [[nodiscard]] const Value& base(size_t result) const;
  /// The same call, with another tensor in its place.
  [[nodiscard]] Args withBase(size_t result, const Value& base) const;

 private:
  struct Bound {
    bool isNone = false;
    Value value{};
    Values items{};
    std::string text{};
  };

  Args(const Schema& schema, Builder& builder, size_t resultCount)
      : schema_(&schema), builder_(&builder), resultCount_(resultCount) {}

  static Result<Bound> bindOne(const Parameter& parameter, const Argument& argument,
                               Builder& builder, Resolver resolve);
  [[nodiscard]] const Bound& find(std::string_view name) const;

  const Schema* schema_;
  Builder* builder_;
  size_t resultCount_;
  std::vector<Bound> bound_;
};

}  // namespace q8c::importer
