#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include "q8c/runtime/function_ref.h"

namespace q8c::testing {

/// False too if the child hangs or crashes.
inline bool holdsInForkedChild(FunctionRef<bool()> holds) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(holds() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace q8c::testing
