#pragma once

#include <cstdlib>

#include "tests/support/testing.h"

namespace q8c::testing {

/// The path of the command that was built with the tests.
std::string commandPath();

/// A folder to run the command in.
struct CommandFolder {
  TempFolder folder;
  std::string out;
  std::string err;
  /// Assignments for the shell.
  std::string environment;

  int q8c(const std::string& arguments) {
    const int status =
        std::system(fmt::format("cd '{}' && XDG_CACHE_HOME=cache {} '{}' {} >stdout 2>stderr",
                                folder.path(""), environment, commandPath(), arguments)
                        .c_str());
    out = readFile(folder.path("stdout"));
    err = readFile(folder.path("stderr"));
    UNSCOPED_INFO("q8c " << arguments << "\n" << err);
    return WEXITSTATUS(status);
  }

  void checkError(const std::string& arguments, int status, std::string_view message) {
    CHECK(q8c(arguments) == status);
    checkContains(err, message);
  }
};

}  // namespace q8c::testing
