#include <cmath>

#include "q8c/runtime/tuning_cache.h"
#include "runtime/tuning/race.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

/// Races candidates that take the given times, and counts their runs.
struct FakeRace {
  explicit FakeRace(const std::vector<double>& seconds)
      : runs(seconds.size()), result(tuning::race(seconds.size(), [&](size_t candidate) {
          ++runs[candidate];
          return seconds[candidate];
        })) {}

  std::vector<int> runs;
  tuning::RaceResult result;
};

TEST_CASE("a race finds the fastest, and drops the slow early") {
  const FakeRace race({1e-3, 5e-3, 0.5e-3, 0.8e-3, INFINITY, 0.52e-3});
  CHECK(race.result.winner == 2);
  CHECK(race.result.timeOverDefault == 0.5);
  CHECK(race.runs == std::vector{31, 1, 31, 2, 1, 31});
}

TEST_CASE("the default wins unless another is clearly faster") {
  CHECK(FakeRace({1e-3, 0.99e-3}).result.winner == 0);
  CHECK(FakeRace({1e-3, INFINITY}).result.winner == 0);
  CHECK(FakeRace({INFINITY, 1e-3}).result.winner == 1);
  CHECK(FakeRace({1e-3}).runs == std::vector{0});
}

TEST_CASE("a race of slow runs has few rounds") {
  CHECK(FakeRace({2, 1}).runs == std::vector{7, 7});
}

struct CacheFolder {
  TempFolder folder;
  std::string path = folder.path("new folder/tuning.txt");
  std::vector<std::string> warnings;

  TuningCache open() {
    return TuningCache(path, [this](const std::string& message) { warnings.push_back(message); });
  }

  std::string savedText() {
    TuningCache cache = open();
    cache.record("cpu", "first", "rows=24");
    cache.record("gpu", "first", "algorithm 3");
    must(cache.save());
    return readFile(path);
  }

  void write(std::string_view text) { folder.write("new folder/tuning.txt", text); }
};

TEST_CASE_METHOD(CacheFolder, "a cache keeps each device's entries, whoever saves") {
  TuningCache earlier = open();
  savedText();
  earlier.record("cpu", "second", "default");
  must(earlier.save());
  const TuningCache cache = open();
  CHECK(cache.find("cpu", "first") == "rows=24");
  CHECK(cache.find("gpu", "first") == "algorithm 3");
  CHECK_FALSE(cache.find("gpu", "second").has_value());
  CHECK(cache.entriesOf("cpu").size() == 2);
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(CacheFolder, "a cache survives an editor") {
  std::string edited = "\xEF\xBB\xBF";
  for (const char c : savedText()) edited += c == '\n' ? " \r\n" : std::string(1, c);
  write(edited + "\r\n");
  CHECK(open().find("cpu", "first") == "rows=24");
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(CacheFolder, "damage anywhere in a cache is noticed") {
  const std::string text = savedText();
  for (size_t place = 0; place + 1 < text.size(); ++place) {
    std::string changed = text;
    changed[place] ^= 1;
    for (const std::string& damaged : {changed, text.substr(0, place)}) {
      CAPTURE(damaged);
      write(damaged);
      warnings.clear();
      CHECK(open().entriesOf("cpu").empty());
      CHECK(warnings.size() == 1);
    }
  }
}

TEST_CASE_METHOD(CacheFolder, "a stale cache is ignored with a warning, and replaced") {
  std::string text = savedText();
  write(text.insert(text.find('\n'), "0"));
  TuningCache cache = open();
  CHECK_FALSE(cache.find("cpu", "first").has_value());
  REQUIRE(warnings.size() == 1);
  checkContains(warnings[0], "tuning.txt: is stale");
  cache.record("cpu", "second", "default");
  must(cache.save());
  CHECK(open().entriesOf("cpu").size() == 1);
}

TEST_CASE_METHOD(CacheFolder, "saving never replaces another kind of file") {
  write("my notes\n");
  checkFails(open().save(), "is not a tuning cache");
  CHECK(readFile(path) == "my notes\n");
  checkFails(TuningCache().save(), "has no file");
}

}  // namespace
}  // namespace q8c::testing
