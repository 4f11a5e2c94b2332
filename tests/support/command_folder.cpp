#include "tests/support/command_folder.h"

std::string q8c::testing::commandPath() { return Q8C_COMMAND; }
