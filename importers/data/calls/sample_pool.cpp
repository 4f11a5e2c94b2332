#include "importers/data/calls/sample_pool.h"

#include <algorithm>
#include <cstring>

#include "importers/data/calls/spread.h"
#include "support/messages/option_names.h"

namespace q8c {

SamplePool::SamplePool(const Signature& signature, DataLimits limits)
    : signature_(signature), limits_(std::move(limits)) {
  if (limits_.sampling.independentBatch.empty()) return;
  const Size::Range range = limits_.sampling.independentBatch[0].range();
  rows_.min = std::max<int64_t>(range.min, 1);
  rows_.max =
      std::max(std::min(limits_.batch > 0 ? limits_.batch : kDefaultBatch, range.max), rows_.min);
}

bool SamplePool::hasBatch(size_t input) const {
  const Shape& shape = signature_.inputs[input].type.shape;
  return !shape.empty() && limits_.sampling.isBatch(shape[0]);
}

bool SamplePool::admits(uint64_t index) const {
  return samples_ < limits_.maxSamples || spreadRank(index) < byRank_.rbegin()->first;
}

void SamplePool::add(Piece piece) {
  samples_ += piece.samples;
  const uint64_t rank = spreadRank(piece.index);
  byRank_.emplace(rank, std::move(piece));
  while (samples_ - byRank_.rbegin()->second.samples >= limits_.maxSamples) {
    samples_ -= byRank_.rbegin()->second.samples;
    byRank_.erase(std::prev(byRank_.end()));
  }
}

void SamplePool::offer(const CallSource::Item& item) {
  const int64_t samples = item.group.samplesIn(item.index);
  const int64_t rows = samples + item.group.repeatsIn(item.index);
  bool comesApart = !limits_.sampling.independentBatch.empty() && rows > 1 &&
                    std::ssize(item.labels) % samples == 0;
  for (size_t i = 0; i < item.inputs.size(); ++i)
    comesApart = comesApart && (!hasBatch(i) || item.inputs[i].dims[0] == rows);
  if (!comesApart && rows > samples) return;

  const int64_t pieces = comesApart ? samples : 1;
  const size_t labelsEach = item.labels.size() / pieces;
  Call copies;
  for (int64_t row = 0; row < pieces; ++row) {
    const uint64_t index = offered_++;
    if (!admits(index)) continue;
    // The rows share one copy of an input that has no batch.
    const bool isFirst = copies.empty();
    copies.resize(item.inputs.size());
    for (size_t i = 0; i < copies.size(); ++i) {
      if (comesApart && hasBatch(i)) {
        copies[i] = Tensor::copyOf(item.inputs[i].rows(row, 1));
      } else if (isFirst) {
        copies[i] = Tensor::copyOf(item.inputs[i]);
      }
    }
    const Labels labels = item.labels.subspan(row * labelsEach, labelsEach);
    add({{{copies, {labels.begin(), labels.end()}}, std::string(item.place)},
         index,
         samples / pieces,
         comesApart});
  }
}

bool SamplePool::canJoin(const Piece& a, const Piece& b) const {
  if (!a.isRow || !b.isRow) return false;
  for (size_t i = 0; i < a.inputs.size(); ++i) {
    const Tensor& first = a.inputs[i];
    if (first.dims != b.inputs[i].dims) return false;
    if (hasBatch(i) || first.bytes() == 0) continue;
    if (std::memcmp(first.data, b.inputs[i].data, first.bytes()) != 0) return false;
  }
  return true;
}

SamplePool::Chosen SamplePool::join(std::span<const Piece> rows) const {
  Chosen call{{rows[0].inputs}, rows[0].place};
  if (rows.back().place != call.place) call.place += " to " + rows.back().place;
  // Repeats, whose labels do not count, fill a batch that would be too small.
  const size_t count = std::max<size_t>(rows.size(), rows_.min);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!hasBatch(i)) continue;
    std::vector<Tensor> parts(count);
    for (size_t row = 0; row < count; ++row) parts[row] = rows[row % rows.size()].inputs[i];
    call.inputs[i] = concatenate(parts);
  }
  for (const Piece& row : rows)
    call.labels.insert(call.labels.end(), row.labels.begin(), row.labels.end());
  call.labels.resize(count * rows[0].labels.size(), -1);
  return call;
}

Result<std::vector<SamplePool::Chosen>> SamplePool::takeCalls(const Warn& warn) {
  if (byRank_.empty())
    return makeError("has too few rows for a call, as the model takes {}",
                     signature_.inputs[0].type.str());
  std::vector<Piece> pieces;
  pieces.reserve(byRank_.size());
  for (auto& [rank, piece] : byRank_) pieces.push_back(std::move(piece));
  byRank_.clear();
  std::sort(pieces.begin(), pieces.end(),
            [](const Piece& a, const Piece& b) { return a.index < b.index; });
  if (warn && pieces.size() == 1 && pieces[0].samples > 1 && offered_ > 1) {
    warn(
        withOptions("{}: the model may mix the entries of its first axis, so `max_samples` takes "
                    "{} consecutive ones; if they are separate samples, raise it or lower `batch` "
                    "to spread them",
                    pieces[0].place, pieces[0].samples));
  }

  std::vector<Chosen> calls;
  for (size_t first = 0, count = 1; first < pieces.size(); first += count) {
    count = 1;
    while (first + count < pieces.size() && std::cmp_less(count, rows_.max) &&
           canJoin(pieces[first], pieces[first + count]))
      ++count;
    const std::span<Piece> run = std::span(pieces).subspan(first, count);
    calls.push_back(run[0].isRow ? join(run) : Chosen(run[0]));
    for (Piece& piece : run) piece.inputs.clear();
  }
  return calls;
}

}  // namespace q8c
