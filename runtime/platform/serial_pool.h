#pragma once

#include "q8c/runtime/thread_pool.h"

namespace q8c {

/// A pool without workers, which any number of callers may share.
inline ThreadPool& serialPool() {
  static ThreadPool pool(1);
  return pool;
}

}  // namespace q8c
