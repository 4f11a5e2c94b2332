#include "importers/aten/complex.h"

#include <llvm/ADT/StringExtras.h>

#include "importers/aten/indices.h"

namespace q8c::importer {
namespace {

using OfReals = FunctionRef<Result<Values>(const Args&)>;
using enum UnaryFn;

/// Without squaring the parts, which would leave float32's range long before the result does.
Value magnitude(const Value& z) {
  const Values sizes{unary(Abs, z.real()), unary(Abs, z.imag())};
  const Value large = maximum(sizes[0], sizes[1]);
  const Value ratio = div(minimum(sizes[0], sizes[1]), large);
  // Zero by zero and infinity by infinity count as 1.
  const Value bounded = where(less(ratio, 1.0), ratio, 1.0);
  return mul(large, unary(Sqrt, add(square(bounded), 1.0)));
}

Value angleOf(const Value& z) { return binary(BinaryFn::Atan2, z.imag(), z.real()); }

Value scaledBy(const Value& z, const Value& factor) {
  return byParts(z, [&](const Value& part) { return mul(part, factor); });
}

Value polar(const Value& length, const Value& angle) {
  const Value real = mul(length, unary(Cos, angle));
  return Value::complex(real, mul(length, unary(Sin, angle)));
}

Value quotient(const Value& a, const Value& b) {
  if (!b.isComplex()) return byParts(a, [&](const Value& part) { return div(part, b); });
  const Value length = magnitude(b);
  return quotient(complexProduct(a, quotient(conjugate(b), length)), length);
}

Value logarithm(const Value& z) {
  const Value real = unary(Log, magnitude(z));
  return Value::complex(real, angleOf(z));
}

Value exponential(const Value& z) {
  const Value length = unary(Exp, z.real());
  return polar(length, z.imag());
}

Value areEqual(const Value& a, const Value& b) {
  const Value reals = equal(a.real(), b.real());
  const Value first = a.imag();
  return both(reals, equal(first, b.imag()));
}

Value raisedTo(const Value& z, const Value& exponent) {
  if (exponent.literal() == 2) return complexProduct(z, z);
  if (exponent.isComplex()) {
    const Value isZero = areEqual(z, 0.0);
    const Value general = exponential(complexProduct(logarithm(z), exponent));
    return byParts(general, [&](const Value& part) {
      return where(both(isZero, less(0.0, exponent.real())), 0.0, part);
    });
  }
  const Value length = power(magnitude(z), exponent);
  return polar(length, mul(angleOf(z), exponent));
}

constexpr std::pair<std::string_view, Value (*)(const Args&)> kFormulas[] = {
    {"abs", [](const Args& args) { return magnitude(args.self()); }},
    {"angle", [](const Args& args) { return angleOf(args.self()); }},
    {"div", [](const Args& args) { return quotient(args.at(0), args.at(1)); }},
    {"eq", [](const Args& args) { return areEqual(args.at(0), args.at(1)); }},
    {"exp", [](const Args& args) { return exponential(args.self()); }},
    {"log", [](const Args& args) { return logarithm(args.self()); }},
    {"mul", [](const Args& args) { return complexProduct(args.at(0), args.at(1)); }},
    {"ne", [](const Args& args) { return unary(Not, areEqual(args.at(0), args.at(1))); }},
    {"pow", [](const Args& args) { return raisedTo(args.at(0), args.at(1)); }},
    {"reciprocal", [](const Args& args) { return quotient(1.0, args.self()); }},
    {"sgn",
     [](const Args& args) {
       const Value length = magnitude(args.self());
       return quotient(args.self(), where(equal(length, 0.0), 1.0, length));
     }},
    {"sqrt", [](const Args& args) { return raisedTo(args.self(), 0.5); }},
    {"square", [](const Args& args) { return raisedTo(args.self(), 2); }},
    {"true_divide", [](const Args& args) { return quotient(args.at(0), args.at(1)); }}};

/// Besides the views, the ops that do the same to both parts of their data.
constexpr std::string_view kLinear =
    "_to_copy _unsafe_view add cat clone concat concatenate constant_pad_nd copy cumsum diag diff "
    "fft_fftshift fft_ifftshift fill flip "
    "fliplr flipud full full_like gather hstack index index_add index_copy index_put index_select "
    "lift_fresh_copy masked_fill masked_select mean neg "
    "new_full pad repeat repeat_interleave roll rot90 rsub scalar_tensor scatter scatter_add "
    "select_scatter slice_scatter stack sub sum take "
    "tile trace tril triu vstack where";
/// Those that are linear in each of two operands.
constexpr std::string_view kBilinear = "bmm dot einsum inner matmul mm mv outer tensordot";
/// Those whose results have no imaginary part, whatever their dtype.
constexpr std::string_view kOfShapes =
    "_assert_tensor_metadata empty empty_like empty_strided eye new_empty new_ones new_zeros ones "
    "ones_like sym_numel sym_size zeros zeros_like";

bool isAmong(std::string_view names, llvm::StringRef name) {
  return llvm::is_contained(llvm::split(names, ' '), name);
}

Value partOf(const Value& z, bool isImaginary) { return isImaginary ? z.imag() : z.real(); }

/// The call on one part of its data. Indices, masks and factors stay as they are.
Result<Args> withPart(const Args& args, bool isImaginary) {
  constexpr std::string_view kData =
      "fill_value input other s self source src tensors value values";
  Status status;
  Args part = args.changed([&](const Parameter& parameter, const Value& x) {
    if (isAmong(kData, parameter.name) && !parameter.spelling.starts_with("int"))
      return partOf(x, isImaginary);
    if (x.isComplex()) status = makeError("argument '{}' cannot be complex", parameter.name);
    return x;
  });
  if (!status.ok()) return status.error();
  return part;
}

bool givesComplex(const Args& args) {
  if (args.isGiven("dtype")) return args.asksForComplex();
  const std::string_view name = args.schema().name;
  if (args.takes("other") && (name == "aten.type_as" || name == "aten.to"))
    return args["other"].isComplex();
  // The others of that ending take only the shape of their second operand.
  return !name.ends_with("_as") || args.self().isComplex();
}

Result<Values> lowerLinear(const Args& args, OfReals ofReals) {
  Values results = Q8C_TRY(ofReals(Q8C_TRY(withPart(args, false))));
  const bool isTruth = results.size() == 1 && results[0].dtype() == DType::Bool &&
                       args.takes("self") && args.self().isComplex();
  if (!givesComplex(args) && !isTruth) return results;
  const Values imags = Q8C_TRY(ofReals(Q8C_TRY(withPart(args, true))));
  if (isTruth) return Values{binary(BinaryFn::Or, results[0], imags[0])};
  for (const auto& [result, imag] : llvm::zip(results, imags))
    result = Value::complex(result, imag);
  return results;
}

/// The sum of a product for each choice of parts, times i for each imaginary one.
Result<Values> lowerMultilinear(const Args& args, OfReals ofReals) {
  constexpr unsigned kMostOperands = 4;
  std::array<Value, 2> sums;
  for (unsigned choice = 0, operands = 0; choice < 1U << operands; ++choice) {
    operands = 0;
    const Args parts = args.changed([&](const Parameter& /*parameter*/, const Value& x) {
      return x.isComplex() && operands <= kMostOperands
                 ? partOf(x, (choice >> operands++ & 1U) != 0)
                 : x;
    });
    if (operands > kMostOperands)
      return makeError("it has more than {} complex operands", kMostOperands);
    const Value term = Q8C_TRY(ofReals(parts))[0];
    const int turns = std::popcount(choice);
    Value& sum = sums[turns % 2];
    sum = sum.isNone() ? term : binary(turns % 4 < 2 ? BinaryFn::Add : BinaryFn::Sub, sum, term);
  }
  return Values{Value::complex(sums[0], sums[1])};
}

}  // namespace

Value byParts(const Value& z, FunctionRef<Value(const Value&)> apply) {
  const Value real = apply(z.real());
  return z.isComplex() ? Value::complex(real, apply(z.imag())) : real;
}

Value byParts(const Value& a, const Value& b,
              FunctionRef<Value(const Value&, const Value&)> apply) {
  Value real = apply(a.real(), b.real());
  if (!a.isComplex() && !b.isComplex()) return real;
  const Value first = a.imag();
  return Value::complex(real, apply(first, b.imag()));
}

Value asPairs(const Value& z) {
  return concat({withAxesAfter(z.real(), 1), withAxesAfter(z.imag(), 1)}, z.rank());
}

Value fromPairs(const Value& pairs) {
  if (pairs.error()) return pairs;
  if (pairs.size(-1) != 2 || !isFloat(pairs.dtype()))
    return makeError("expected floats with a last axis of size 2");
  const Value real = select(pairs, pairs.rank() - 1, 0).withLayout({});
  return Value::complex(real, select(pairs, pairs.rank() - 1, 1));
}

Value conjugate(const Value& z) {
  return z.isComplex() ? Value::complex(z.real(), unary(Neg, z.imag())) : z;
}

Value complexProduct(const Value& a, const Value& b) {
  if (!a.isComplex() || !b.isComplex()) return a.isComplex() ? scaledBy(a, b) : scaledBy(b, a);
  const Values terms{mul(a.real(), b.real()), mul(a.imag(), b.imag()), mul(a.real(), b.imag()),
                     mul(a.imag(), b.real())};
  const Value real = sub(terms[0], terms[1]);
  return Value::complex(real, add(terms[2], terms[3]));
}

Result<Values> lowerComplex(const Args& args, OfReals ofReals) {
  const Schema& schema = args.schema();
  llvm::StringRef name = schema.name;
  name.consume_front("aten.");
  name.consume_back("_");
  for (const auto& [known, formula] : kFormulas) {
    if (std::string_view(name) == known && !args.isGiven("rounding_mode"))
      return Values{formula(args)};
  }
  if (isAmong(kBilinear, name)) return lowerMultilinear(args, ofReals);
  if (isAmong(kOfShapes, name)) {
    Values results = Q8C_TRY(ofReals(Q8C_TRY(withPart(args, false))));
    if (schema.returnsOneTensor && givesComplex(args)) results[0] = Value::complex(results[0], 0.0);
    return results;
  }
  // The other view of that name reads the bits as another type.
  const bool isView =
      schema.parameters[0].spelling == "Tensor(a)" && (schema.overload != "dtype" || name == "to");
  if (isView || isAmong(kLinear, name)) return lowerLinear(args, ofReals);
  return makeError("it cannot take complex numbers; write it on their real and imaginary parts");
}

}  // namespace q8c::importer
