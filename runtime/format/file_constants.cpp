#include "runtime/format/file_constants.h"

#include "support/memory.h"
#include "support/system.h"

namespace q8c {
namespace {

bool isLarge(const Tensor& constant) { return constant.bytes() >= size_t{16} << 10; }

}  // namespace

FileConstants::FileConstants(std::span<Listing* const> listings, std::string_view file)
    : file_(file) {
  std::map<std::pair<const void*, size_t>, std::shared_ptr<Tensor>> copies;
  for (Listing* listing : listings) {
    for (Tensor& constant : listing->constants) {
      // A bias would keep the large page around it.
      if (!isLarge(constant)) {
        std::shared_ptr<Tensor>& copy = copies[{constant.data, constant.bytes()}];
        if (!copy) copy = std::make_shared<Tensor>(Tensor::copyOf(constant));
        constant = Tensor({constant.dtype, constant.dims, copy->data}, copy);
      }
      stored_[constant.data].holders.push_back(&constant);
    }
    const auto count = [&](ValueId value) {
      const size_t index = value - listing->inputs.size();
      if (index < listing->constants.size()) ++stored_[listing->constants[index].data].readersLeft;
    };
    for (const Listing::Step& step : listing->steps) {
      for (const ValueId operand : step.operands) count(operand);
    }
    for (const Listing::Output& output : listing->outputs) count(output.value);
    for (const Listing::State& state : listing->states) {
      count(state.constant);
      count(state.next);
    }
  }
}

bool FileConstants::isInFile(const void* data) const {
  return reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(file_.data()) <
         file_.size();
}

void FileConstants::notePacked(const Tensor& constant) {
  const auto found = stored_.find(constant.data);
  if (--found->second.readersLeft > 0) return;
  if (isInFile(constant.data)) system::discardPages(constant.data, constant.bytes());
  for (Tensor* holder : found->second.holders)
    *holder = Tensor({holder->dtype, holder->dims}, nullptr);
  stored_.erase(found);
}

void FileConstants::finish() {
  const char* gap = file_.data();
  const auto discardUpTo = [&](const void* end) {
    system::discardPages(gap, static_cast<const char*>(end) - gap);
  };
  for (const auto& [data, stored] : stored_) {
    if (!isInFile(data)) continue;
    discardUpTo(data);
    gap = static_cast<const char*>(data) + stored.holders[0]->bytes();
  }
  discardUpTo(file_.data() + file_.size());
}

}  // namespace q8c
