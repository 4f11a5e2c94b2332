#pragma once

#include "q8c/serializers/backend.h"

namespace q8c {

/// ExecuTorch's .pte: XNNPACK's delegate, and portable kernels for what that declines.
std::unique_ptr<Backend> makeXnnpackBackend();

}  // namespace q8c
