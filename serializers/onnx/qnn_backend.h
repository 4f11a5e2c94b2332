#pragma once

#include "q8c/serializers/backend.h"

namespace q8c {

/// ONNX for the HTP of Qualcomm's SoCs, through ONNX Runtime's QNN provider.
std::unique_ptr<Backend> makeQnnBackend(bool fp16);

}  // namespace q8c
