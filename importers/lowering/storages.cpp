#include "importers/lowering/storages.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>

namespace q8c::importer {
namespace {

using Constants = std::vector<const SourceConstant*>;

/// In bytes, from its first element to the end of its last.
std::pair<int64_t, int64_t> spanOf(const StoredTensor& stored) {
  int64_t last = stored.offset;
  for (const auto& [size, stride] : llvm::zip(stored.sizes, *stored.strides))
    last += (size - 1) * stride;
  return {stored.offset * storedWidth(stored.type), (last + 1) * storedWidth(stored.type)};
}

int64_t elementsIn(const StoredTensor& stored) {
  return std::ssize(stored.storage.bytes) / storedWidth(stored.type);
}

bool isPart(const SourceConstant& constant) {
  return constant.value->elements() != elementsIn(*constant.stored);
}

bool mustStayViews(const Constants& sharers, const Liveness& live) {
  return llvm::any_of(sharers, [&](const SourceConstant* one) {
    const auto seesWrites = [&](const SourceConstant* other) {
      return other != one && overlap(*one->stored, *other->stored);
    };
    return (isPart(*one) && live.restrided.contains(one->name)) ||
           (isWritten(*one, live) && llvm::any_of(sharers, seesWrites));
  });
}

Result<SharedStorage> storageOf(const Constants& sharers, const Liveness& live) {
  const SourceConstant& first = *sharers[0];
  StoredTensor vector = *first.stored;
  vector.sizes = {elementsIn(vector)};
  vector.strides.reset();
  vector.offset = 0;
  SharedStorage storage{{first.name + ".storage", loadTensor(vector), first.description}};
  for (const SourceConstant* view : sharers) {
    if (view->stored->type != vector.type) {
      return makeError("{} and {} are one memory under two dtypes; clone() one", first.description,
                       view->description);
    }
    storage.isWritten = storage.isWritten || isWritten(*view, live);
  }
  storage.views = sharers;
  if (!first.stateName.empty()) storage.whole.stateName = first.stateName + ".storage";
  return storage;
}

}  // namespace

bool overlap(const StoredTensor& a, const StoredTensor& b) {
  return spanOf(a).first < spanOf(b).second && spanOf(b).first < spanOf(a).second;
}

Status checkNotSavedTwice(const SourceConstant& written, const SourceConstant& other) {
  const auto hasElements = [](const SourceConstant& x) {
    return x.stored && x.value.ok() && x.value->elements() > 0;
  };
  if (!hasElements(written) || !hasElements(other)) return {};
  // A whole tensor of the same shape is a clone, as the export would have found it to be one.
  const bool mayBeView = isPart(written) || isPart(other) ||
                         other.stored->sizes != written.stored->sizes ||
                         other.stored->strides != written.stored->strides;
  if (other.isPersistent == written.isPersistent || !mayBeView ||
      other.stored->storage.bytes != written.stored->storage.bytes ||
      !overlap(*written.stored, *other.stored))
    return {};
  return makeError(
      "the model writes to {}, which seems to share its memory with {}, but the archive has a "
      "copy for each; register both as persistent buffers, or clone() one",
      written.description, other.description);
}

bool isWritten(const SourceConstant& constant, const Liveness& live) {
  return !constant.update.empty() || live.written.contains(constant.name);
}

Result<std::vector<SharedStorage>> findSharedStorages(const SourceGraph& graph,
                                                      const Liveness& live) {
  Constants all;
  llvm::MapVector<const char*, Constants> byStorage;
  for (const SourceConstant& constant : graph.constants) {
    if (!constant.stored || !constant.value.ok() || constant.value->elements() == 0 ||
        !live.values.contains(constant.name)) {
      continue;
    }
    all.push_back(&constant);
    byStorage[constant.stored->storage.bytes.data()].push_back(&constant);
  }
  for (const SourceConstant* constant : all) {
    if (!isWritten(*constant, live)) continue;
    for (const SourceConstant* other : all) Q8C_TRY(checkNotSavedTwice(*constant, *other));
  }
  std::vector<SharedStorage> storages;
  for (const auto& [start, sharers] : byStorage) {
    if (mustStayViews(sharers, live)) storages.push_back(Q8C_TRY(storageOf(sharers, live)));
  }
  return storages;
}

}  // namespace q8c::importer
