#pragma once

#include "ir/bodies.h"
#include "serializers/xnnpack/portable.h"

namespace q8c::xnnpack {

/// What a loop or a cond needs of the emitter around it.
class BodyEmitter {
 public:
  virtual ~BodyEmitter() = default;
  virtual Slot slotOf(const Node& value) = 0;
  virtual void define(const Node& value, const Slot& slot) = 0;
  virtual Status emitBody(const Body& body) = 0;
};

/// Writes a loop or a cond as jumps around its bodies.
Status emitControl(const Statement& statement, Portable& portable, BodyEmitter& emitter);

}  // namespace q8c::xnnpack
