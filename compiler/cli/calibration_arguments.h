#pragma once

#include "compiler/cli/data_arguments.h"
#include "quantizer/spec.h"
#include "runtime/thread_pool.h"

namespace q8c::cli {

struct CalibrationArguments {
  DataArguments data;
  ObserverKind observer = ObserverKind::Histogram;
  bool perTensorWeights = false;
  int threads = ThreadPool::availableCpus();
};

}  // namespace q8c::cli
