#pragma once

// All that an application needs to run programs: docs/runtime.md. It links q8c::runtime.

#include "q8c/runtime/int_matmul.h"
#include "q8c/runtime/session.h"
#include "q8c/version.h"
