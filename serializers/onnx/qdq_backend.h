#pragma once

#include "q8c/serializers/backend.h"
#include "serializers/onnx/translation.h"

namespace q8c::onnx {

/// What the back ends that write ONNX have in common.
class QdqBackend : public Backend {
 public:
  explicit QdqBackend(const Dialect& dialect) : dialect_(dialect) {}

  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& node) const override;
  [[nodiscard]] bool fusesClamp(const Node& node) const override;
  [[nodiscard]] std::optional<std::string> whyNotFused(const Node& q8) const override;
  [[nodiscard]] std::string_view suffix() const override { return ".onnx"; }
  [[nodiscard]] bool wantsSpelledOut(const Node& node) const override {
    return node.is<NonzeroOp>() || (node.is<NmsOp>() && !(node.as<NmsOp>()->threshold >= 0));
  }
  [[nodiscard]] Result<size_t> write(const std::string& path, const Input& input) const override;

 protected:
  [[nodiscard]] virtual bool hasInt8(BinaryFn fn) const = 0;

  Dialect dialect_;
};

}  // namespace q8c::onnx
