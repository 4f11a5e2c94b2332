# Marks the C header's plain comments as documentation, after the one that heads the file.
/^#include/,$ {
  /NOLINT/d
  s|/\* |/** |
}
