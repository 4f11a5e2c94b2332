#include "python/native/compiling.h"
#include "python/native/matmul.h"
#include "python/native/program.h"
#include "q8c/runtime/thread_pool.h"
#include "q8c/version.h"
#include "support/messages/option_names.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param,readability-identifier-naming)
NB_MODULE(_native, module) {
  // Programs that a daemon thread or a traceback holds at exit are no leak.
  nanobind::set_leak_warnings(false);
  q8c::spellOptionsForPython();
  module.attr("version") = Q8C_VERSION;
  module.attr("max_threads") = q8c::ThreadPool::kMaxThreads;
  module.def("available_cpus", q8c::ThreadPool::availableCpus);
  q8c::python::bindProgram(module);
  q8c::python::bindCompiling(module);
  q8c::python::bindMatmul(module);
}
