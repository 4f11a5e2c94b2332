#pragma once

#include <memory>

#include "q8c/runtime/ops/assertion.h"
#include "q8c/runtime/ops/attention.h"
#include "q8c/runtime/ops/blocks.h"
#include "q8c/runtime/ops/caches.h"
#include "q8c/runtime/ops/control.h"
#include "q8c/runtime/ops/detection.h"
#include "q8c/runtime/ops/elementwise.h"
#include "q8c/runtime/ops/fourier.h"
#include "q8c/runtime/ops/indexing.h"
#include "q8c/runtime/ops/matmul.h"
#include "q8c/runtime/ops/movement.h"
#include "q8c/runtime/ops/q8.h"
#include "q8c/runtime/ops/quantization.h"
#include "q8c/runtime/ops/reductions.h"
#include "q8c/runtime/ops/windows.h"

#pragma GCC visibility push(default)

namespace q8c {
namespace detail {

template <class... Ops>
struct OpList {
  template <class T>
  static constexpr bool kContains = (std::is_same_v<T, Ops> || ...);

  template <class T>
  static constexpr size_t indexOf() {
    size_t index = 0;
    static_cast<void>(((std::is_same_v<T, Ops> ? false : (++index, true)) && ...));
    return index;
  }
};

/// Every op. Files name ops by kName, so the order is free.
using AllOps =
    OpList<UnaryOp, BinaryOp, CompareOp, ClampOp, WhereOp, CastOp, MatmulOp, IntMatmulOp, ConvOp,
           MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp, ReduceOp, ScanOp, ArgExtremeOp, ArgSortOp,
           LayerNormOp, SoftmaxOp, ReshapeOp, PermuteOp, ExpandOp, SliceOp, ConcatOp, PadOp, IotaOp,
           IndexOp, GatherOp, ScatterOp, QuantizeOp, DequantizeOp, DynamicRoundOp, LookupOp,
           Q8<MatmulOp>, Q8<ConvOp>, Q8<BinaryOp>, Q8<AvgPoolOp>, Q8<AdaptiveAvgPoolOp>,
           Q8EmbeddingOp, DynamicQ8<MatmulOp>, DynamicQ8<ConvOp>, AttentionOp, AssertOp,
           BlockDequantizeOp, BlockMatmulOp, BlockEmbeddingOp, PackRowsOp, CachedAttentionOp,
           RotaryOp, NonzeroOp, NmsOp, RoiAlignOp, FftOp, LoopOp, CarryOp, NextOp, StackOp, CondOp,
           EnterOp, MergeOp, SizeOp>;

}  // namespace detail

/// An attribute in the form that printers and files use. An enumerator goes by its name.
struct Attribute {
  using Value = std::variant<bool, int64_t, float, std::string, Ints, Floats, Size, Shape>;

  std::string name;
  Value value;
};

/// Any one of detail::AllOps with its attributes: immutable, and cheap to copy.
class Op {
 public:
  template <class T>
  requires(detail::AllOps::kContains<T>) Op(T op)
      : index_(detail::AllOps::indexOf<T>()), op_(std::make_shared<T>(std::move(op))) {}

  /// Attributes that are not given keep their defaults.
  static Result<Op> create(std::string_view name, std::span<const Attribute> attributes = {});
  static std::vector<std::string> allNames();

  template <class T>
  [[nodiscard]] const T* as() const {
    static_assert(detail::AllOps::kContains<T>);
    return index_ == detail::AllOps::indexOf<T>() ? static_cast<const T*>(op_.get()) : nullptr;
  }

  template <class... Ts>
  [[nodiscard]] bool is() const {
    return ((as<Ts>() != nullptr) || ...);
  }

  /// Whether it computes on int8 levels in one step: an op whose name starts with q8, or
  /// attention with such a product.
  [[nodiscard]] bool isQ8() const;
  [[nodiscard]] bool isMatmul() const {
    return is<MatmulOp, IntMatmulOp, Q8<MatmulOp>, DynamicQ8<MatmulOp>>();
  }
  [[nodiscard]] bool isConvolution() const { return is<ConvOp, Q8<ConvOp>, DynamicQ8<ConvOp>>(); }

  /// One of control.h, which says when and how often other ops run, and has no kernel.
  [[nodiscard]] bool isControl() const {
    return is<LoopOp, CarryOp, NextOp, StackOp, CondOp, EnterOp, MergeOp, SizeOp>();
  }

  /// Calls `visitor` with the op as its own type.
  template <class Visitor>
  decltype(auto) visit(Visitor&& visitor) const {
    return visitAmong(detail::AllOps{}, visitor);
  }

  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] std::vector<Attribute> attributes() const;
  [[nodiscard]] std::vector<Attribute> nonDefaultAttributes() const;

  /// Checks the attributes and operands, and gives the result's type. Symbolic sizes pass unless
  /// they are provably wrong, so the executor asks again once it knows their values.
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;

  /// The op with the bound symbols in its attributes replaced.
  [[nodiscard]] Op bind(const Bindings& bindings) const;
  [[nodiscard]] bool isStatic() const;
  /// Those in its attributes.
  [[nodiscard]] SymbolNames symbols() const;

  bool operator==(const Op& other) const;

 private:
  template <class Visitor, class First, class... Rest>
  decltype(auto) visitAmong(detail::OpList<First, Rest...> /*ops*/, Visitor& visitor) const {
    if constexpr (sizeof...(Rest) > 0) {
      if (index_ != detail::AllOps::indexOf<First>())
        return visitAmong(detail::OpList<Rest...>{}, visitor);
    }
    return visitor(*static_cast<const First*>(op_.get()));
  }

  /// A copy that nothing shares yet, so that it may be changed through `list`.
  [[nodiscard]] Op copyWithFields(detail::FieldList& list) const;

  size_t index_;
  std::shared_ptr<void> op_;
};

/// One of the ops that define attention.
struct AttentionStep {
  /// Stands for the result of the step before.
  static constexpr size_t kPrevious = SIZE_MAX;

  Op op;
  /// Positions among the attention's operands.
  std::vector<size_t> operands;
};

/// For operands that the op's type inference accepts. The first is the scoring product, and the
/// last the mixing one.
std::vector<AttentionStep> stepsOf(const AttentionOp& attention, OperandTypes operands);

}  // namespace q8c

#pragma GCC visibility pop
