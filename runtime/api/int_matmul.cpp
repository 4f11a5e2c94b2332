#include "q8c/runtime/int_matmul.h"

#include "runtime/kernels/products/strided_matmul.h"
#include "runtime/platform/serial_pool.h"
#include "runtime/tuning/tactics.h"
#include "support/default_arithmetic.h"

namespace q8c {
namespace {

using kernels::StridedCall;
using kernels::StridedMatmul;
using kernels::Tactic;

template <class T>
std::string_view layoutOf(const Matrices<T>& m) {
  return m.columnStride == 1 ? "rows" : m.rowStride == 1 ? "columns" : "strided";
}

std::string describe(const StridedMatmul& matmul, const StridedCall& call) {
  const Int8Matrices& b = matmul.second();
  return fmt::format("{} [{}, {}, {}] {} by [{}, {}, {}] {} to {}",
                     call.scales != nullptr ? "int_scaled_matmul" : "int_matmul", call.a.batches,
                     call.a.rows, call.a.columns, layoutOf(call.a), b.batches, b.rows, b.columns,
                     matmul.isPacked() ? "packed" : layoutOf(b), layoutOf(call.result));
}

/// All that a tactic depends on, in a form that is quick to compare.
auto keyOf(const StridedMatmul& matmul, const StridedCall& call, const MatmulOptions& options) {
  const auto sizesOf = [](const auto& m) {
    return std::tuple(m.batches, m.rows, m.columns, layoutOf(m).data());
  };
  return std::tuple(options.tuning->revision(), options.tunes, options.isa, call.pool.threads(),
                    call.scales != nullptr, matmul.isPacked(), sizesOf(call.a),
                    sizesOf(matmul.second()), sizesOf(call.result));
}

/// Every run writes the same result, so the trials use the caller's own operands.
Tactic tacticFor(const StridedMatmul& matmul, const StridedCall& call,
                 const MatmulOptions& options) {
  if (options.tuning == nullptr) return {};
  // Describing and finding a small product takes a fifth as long as computing it.
  using Key = decltype(keyOf(matmul, call, options));
  constexpr size_t kRecent = 16;
  thread_local std::array<std::optional<std::pair<Key, Tactic>>, kRecent> recent;
  thread_local size_t misses = 0;
  const Key key = keyOf(matmul, call, options);
  for (const auto& entry : recent) {
    if (entry && entry->first == key) return entry->second;
  }
  const int threads = call.pool.threads();
  const auto search = [&] {
    return tuning::findFastest(
        tuning::spaceOfProduct(matmul.loops(), call.result.batches * call.result.rows,
                               call.result.columns, threads),
        [&](const Tactic& tactic) {
          return [&, tactic] { return tuning::secondsOf([&] { matmul.run(call, tactic); }); };
        });
  };
  const Tactic tactic = tuning::lookUp(
      *options.tuning, tuning::cpuDevice(options.isa, threads), describe(matmul, call),
      options.tunes ? FunctionRef<Tactic()>(search) : FunctionRef<Tactic()>());
  recent[misses++ % kRecent] = {key, tactic};
  return tactic;
}

template <class Out>
Status multiply(const Int8Matrices& a, const StridedMatmul& matmul, const Scales* scales,
                const Matrices<Out>& result, const MatmulOptions& options) {
  Q8C_TRY(detail::checkMatmul(a, matmul.second(), matmul.isPacked(), scales, result));
  if (options.tunes && options.tuning == nullptr)
    return makeError("`tunes` needs a cache in `tuning`, to keep what it finds");
  if (result.batches == 0 || result.rows == 0 || result.columns == 0) return {};
  const DefaultArithmetic arithmetic;
  const StridedCall call{a,
                         {result.data, result.rows, result.columns, result.rowStride,
                          result.columnStride, result.batches, result.batchStride},
                         scales,
                         options.pool != nullptr ? *options.pool : serialPool()};
  matmul.run(call, tacticFor(matmul, call, options));
  return {};
}

Status checkSecond(const Int8Matrices& b, Isa isa) {
  Q8C_TRY(detail::checkAvailable(isa));
  return detail::checkSecondOperand(b);
}

}  // namespace

struct detail::PackedProduct {
  template <class Out>
  static Status run(const Int8Matrices& a, const PackedMatrices& b, const Scales* scales,
                    const Matrices<Out>& result, MatmulOptions options) {
    options.isa = b.isa_;
    return multiply(a, *b.matmul_, scales, result, options);
  }
};

Result<PackedMatrices> PackedMatrices::pack(const Int8Matrices& b, Isa isa) {
  Q8C_TRY(checkSecond(b, isa));
  return PackedMatrices(std::make_shared<StridedMatmul>(b, kernels::loopsFor(isa), true), isa);
}

Status int_matmul(const Int8Matrices& a, const Int8Matrices& b, const Matrices<int32_t>& result,
                  const MatmulOptions& options) {
  Q8C_TRY(checkSecond(b, options.isa));
  return multiply(a, {b, kernels::loopsFor(options.isa), false}, nullptr, result, options);
}

Status int_matmul(const Int8Matrices& a, const PackedMatrices& b, const Matrices<int32_t>& result,
                  const MatmulOptions& options) {
  return detail::PackedProduct::run(a, b, nullptr, result, options);
}

Status int_scaled_matmul(const Int8Matrices& a, const Int8Matrices& b, const Scales& scales,
                         const Matrices<float>& result, const MatmulOptions& options) {
  Q8C_TRY(checkSecond(b, options.isa));
  return multiply(a, {b, kernels::loopsFor(options.isa), false}, &scales, result, options);
}

Status int_scaled_matmul(const Int8Matrices& a, const PackedMatrices& b, const Scales& scales,
                         const Matrices<float>& result, const MatmulOptions& options) {
  return detail::PackedProduct::run(a, b, &scales, result, options);
}

}  // namespace q8c
