#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace q8c {

using TableRow = std::vector<std::string>;

/// Lines the columns up: the first `textColumns` to the left, the others to the right.
std::string formatTable(const std::vector<TableRow>& rows, size_t textColumns = 1);

/// As in "11.7 MB" or "1.81 GMACs".
std::string withPrefix(double count, std::string_view unit);

/// As in "1 node" or "2 nodes".
std::string counted(size_t count, std::string_view noun);

/// Never rounds a part up to "100.0%" or down to "0.0%".
std::string formatShare(int64_t part, int64_t whole);

}  // namespace q8c
