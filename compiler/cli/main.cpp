#include "compiler/cli/command_line.h"

int main(int argc, char** argv) { return q8c::cli::runCommandLine(argc, argv); }
