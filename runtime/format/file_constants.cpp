#include "runtime/format/file_constants.h"

#include "support/memory.h"

namespace q8c {
namespace {

bool isLarge(const Tensor& constant) { return constant.bytes() >= size_t{16} << 10; }

}  // namespace

FileConstants::FileConstants(Listing& listing, std::string_view file)
    : listing_(listing), file_(file), readersLeft_(listing.constants.size()) {
  const auto count = [&](ValueId value) {
    const size_t index = value - listing.inputs.size();
    if (index < readersLeft_.size()) ++readersLeft_[index];
  };
  for (const Listing::Step& step : listing.steps) {
    for (const ValueId operand : step.operands) count(operand);
  }
  for (const Listing::Output& output : listing.outputs) count(output.value);
  for (const Listing::State& state : listing.states) count(state.next);
  // A bias would keep the large page around it.
  for (Tensor& constant : listing.constants) {
    if (!isLarge(constant)) constant = Tensor::copyOf(constant);
  }
}

void FileConstants::notePacked(ValueId value) {
  const size_t index = value - listing_.inputs.size();
  if (--readersLeft_[index] > 0) return;
  Tensor& constant = listing_.constants[index];
  if (isLarge(constant)) discardPages(constant.data, constant.bytes());
  constant = Tensor({constant.dtype, constant.dims}, nullptr);
}

void FileConstants::finish() {
  const char* gap = file_.data();
  const auto discardUpTo = [&](const void* end) {
    discardPages(gap, static_cast<const char*>(end) - gap);
  };
  for (const Tensor& constant : listing_.constants) {
    if (constant.data == nullptr || !isLarge(constant)) continue;
    discardUpTo(constant.data);
    gap = static_cast<const char*>(constant.data) + constant.bytes();
  }
  discardUpTo(file_.data() + file_.size());
}

}  // namespace q8c
