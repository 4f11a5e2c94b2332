#include <numbers>

#include "importers/aten/complex.h"

namespace q8c::importer {
namespace {

/// A write finds its elements by taking the same views of int64 positions, which these views of
/// parts cannot give.
template <Value (*Take)(const Value&)>
Value lowerViewOfParts(const Args& args) {
  if (args.self().dtype() == DType::Int64)
    return makeError(
        "the parts of a complex tensor cannot be written to; make a new one with torch.complex()");
  return Take(args.self()).withLayout({});
}

Value realPartOf(const Value& z) { return z.real(); }
Value imaginaryPartOf(const Value& z) { return z.imag(); }

Value lowerComplexOfParts(const Args& args) {
  const Shape shape = Q8C_TRY(broadcastShapes(args["real"].shape(), args["imag"].shape()));
  return Value::complex(expand(args["real"], shape), args["imag"]);
}

Value lowerPolar(const Args& args) {
  const Value cos = unary(UnaryFn::Cos, args["angle"]);
  return complexProduct(Value::complex(cos, unary(UnaryFn::Sin, args["angle"])), args["abs"]);
}

Value lowerAngleOfReal(const Args& args) {
  const Value x = toFloat(args.self());
  const Value angle = where(less(x, 0.0), std::numbers::pi, 0.0);
  return where(isNan(x), x, angle);
}

constexpr OpEntry kComplexOps[] = {
    {"complex(Tensor real, Tensor imag) -> Tensor", lowerComplexOfParts},
    {"polar(Tensor abs, Tensor angle) -> Tensor", lowerPolar},
    {"angle(Tensor self) -> Tensor", lowerAngleOfReal},
    {"view_as_complex(Tensor(a) self) -> Tensor(a)", lowerViewOfParts<fromPairs>},
    OpEntry::ofComplex("view_as_real(Tensor(a) self) -> Tensor(a)", lowerViewOfParts<asPairs>),
    OpEntry::ofComplex("real(Tensor(a) self) -> Tensor(a)", lowerViewOfParts<realPartOf>),
    OpEntry::ofComplex("imag(Tensor(a) self) -> Tensor(a)", lowerViewOfParts<imaginaryPartOf>),
    OpEntry::ofComplex("conj(Tensor(a) self) -> Tensor(a)", lowerViewOfParts<conjugate>),
    OpEntry::ofComplex("_conj(Tensor(a) self) -> Tensor(a)", lowerViewOfParts<conjugate>),
    OpEntry::ofComplex(
        "conj_physical(Tensor self) -> Tensor",
        +[](const Args& args) { return conjugate(args.self()); }),
    OpEntry::ofComplex(
        "_conj_physical(Tensor self) -> Tensor",
        +[](const Args& args) { return conjugate(args.self()); }),
};

}  // namespace

OpTable complexOps() { return kComplexOps; }

}  // namespace q8c::importer
