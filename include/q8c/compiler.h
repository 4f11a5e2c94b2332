#pragma once

// All that passes, quantizers, observers and back ends need: docs/extending.md. It links
// q8c::compiler.

#include "q8c/compiler/compile.h"
#include "q8c/importers/import.h"
#include "q8c/ir/op_kinds.h"
#include "q8c/ir/q8_ops.h"
#include "q8c/ir/rewriter.h"
#include "q8c/ir/text_form.h"
#include "q8c/ir/verifier.h"
#include "q8c/runtime.h"
