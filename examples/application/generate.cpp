// Continues a sequence of tokens greedily, with a language model that q8c.compile made.
// usage: generate PROGRAM COUNT TOKEN...

#include <q8c/runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

template <class T>
static T orExit(q8c::Result<T> result) {
  if (result.ok()) return result.take();
  std::fprintf(stderr, "%s\n", result.error().message.c_str());
  std::exit(1);
}

/// What a method without inputs states, or nothing if the program lacks it.
static std::vector<int64_t> numbersOf(q8c::Session& session, const char* name) {
  std::vector<int64_t> numbers;
  if (q8c::Result<q8c::Session> found = session.method(name); found.ok()) {
    q8c::Session method = found.take();
    for (const q8c::TensorView& output : orExit(method.run(q8c::Session::Views())))
      numbers.push_back(output.values<int64_t>()[0]);
  }
  return numbers;
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc < 4) return std::fprintf(stderr, "usage: generate PROGRAM COUNT TOKEN...\n"), 2;
  q8c::Session session(orExit(q8c::Program::load(argv[1])), /*threads=*/2);
  q8c::Session forward = orExit(session.method("forward"));
  const std::vector<int64_t> ends = numbersOf(session, "get_eos_ids");
  const std::vector<int64_t> longest = numbersOf(session, "get_max_seq_len");
  const int64_t piece = longest.empty() ? 1 : longest[0];

  std::vector<int64_t> tokens;
  for (const char* word : std::span(argv + 3, argv + argc))
    tokens.push_back(std::strtoll(word, nullptr, 10));
  int64_t position = 0;
  for (int64_t left = std::strtoll(argv[2], nullptr, 10); left > 0;) {
    const int64_t count = std::min(piece, std::ssize(tokens) - position);
    const q8c::Session::Views outputs = orExit(forward.run(
        {{q8c::DType::Int64, {1, count}, &tokens[position]}, {q8c::DType::Int64, {1}, &position}}));
    position += count;
    if (position < std::ssize(tokens)) continue;

    const std::span<const float> logits = outputs[0].values<float>();
    tokens.push_back(std::ranges::max_element(logits) - logits.begin());
    fmt::print("{}\n", tokens.back());
    left = std::ranges::count(ends, tokens.back()) > 0 ? 0 : left - 1;
  }
}
