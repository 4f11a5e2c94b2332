#pragma once

#include <cstdlib>
#include <random>
#include <string>

namespace q8c::testing {

/// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : bits_(seed) {}

  unsigned seed() { return bits_(); }
  int64_t below(int64_t end) { return static_cast<int64_t>(bits_() % end); }
  bool flip() { return below(2) == 0; }
  template <class T>
  T pick(std::initializer_list<T> all) {
    return all.begin()[below(std::ssize(all))];
  }

 private:
  std::mt19937 bits_;
};

inline unsigned firstSeed() {
  const char* text = std::getenv("Q8C_FIRST_SEED");
  return text ? std::stoul(text) : 0;
}

inline unsigned endSeed(unsigned usual) {
  const char* text = std::getenv("Q8C_END_SEED");
  return text ? std::stoul(text) : usual;
}

}  // namespace q8c::testing
