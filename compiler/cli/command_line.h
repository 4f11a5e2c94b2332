#pragma once

#include "support/private_export.h"

namespace q8c::cli {

/// Gives the exit status.
Q8C_PRIVATE_EXPORT int runCommandLine(int argc, char** argv);

}  // namespace q8c::cli
