#include "runtime/execution/states.h"

#include <cstring>

#include "support/memory.h"

namespace q8c {

Status checkNextValue(const TensorView& value, const TensorView& next) {
  if (haveOneType(value, next)) return {};
  return makeError("a state of {} cannot become {}", value.type().str(), next.type().str());
}

void States::Entry::reset() {
  if (startsAtZero) {
    const std::shared_ptr<std::byte> zeros = allocateZeros(initial.bytes());
    current = Tensor({initial.dtype, initial.dims, zeros.get()}, zeros);
  } else {
    current = Tensor::copyOf(initial);
  }
}

std::vector<Tensor*> States::of(const Listing& listing) {
  std::vector<Tensor*> tensors;
  for (const Listing::State& state : listing.states) {
    const auto key = state.name.empty() ? std::pair(listing.name, tensors.size())
                                        : std::pair(state.name, SIZE_MAX);
    if (!entries_.contains(key)) {
      Entry entry{listing.constants[state.constant - listing.inputs.size()], state.startsAtZero};
      entry.reset();
      entries_.emplace(key, std::move(entry));
    }
    tensors.push_back(&entries_.at(key).current);
  }
  return tensors;
}

void States::reset() {
  for (auto& [key, entry] : entries_) entry.reset();
}

void Journal::save(const TensorView& state, std::span<const int64_t> positions) {
  const size_t width = byteWidth(state.dtype);
  const int64_t elements = state.elements();
  // At their largest, so that other positions at the same sizes allocate nothing.
  const auto makeRoom = [](auto& list, size_t more) {
    if (list.capacity() < list.size() + more) list.reserve(2 * list.size() + more);
  };
  makeRoom(runs_, positions.size());
  makeRoom(bytes_, positions.size() * width);
  for (size_t first = 0, end = 1; first < positions.size(); first = end++) {
    if (positions[first] < 0 || positions[first] >= elements) continue;
    while (end < positions.size() && positions[end] == positions[end - 1] + 1 &&
           positions[end] < elements)
      ++end;
    std::byte* start =
        static_cast<std::byte*>(const_cast<void*>(state.data)) + positions[first] * width;
    runs_.push_back({start, (end - first) * width});
    bytes_.insert(bytes_.end(), start, start + runs_.back().bytes);
  }
}

void Journal::saveAll(const TensorView& state) {
  auto* start = static_cast<std::byte*>(const_cast<void*>(state.data));
  runs_.push_back({start, state.bytes()});
  bytes_.insert(bytes_.end(), start, start + state.bytes());
}

void Journal::undo() {
  const std::byte* saved = bytes_.data() + bytes_.size();
  for (auto run = runs_.rbegin(); run != runs_.rend(); ++run) {
    saved -= run->bytes;
    std::memcpy(run->start, saved, run->bytes);
  }
  forget();
}

void Journal::forget() {
  runs_.clear();
  bytes_.clear();
}

}  // namespace q8c
