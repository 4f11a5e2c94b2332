#include "importers/lowering/shared_states.h"

#include <llvm/ADT/STLExtras.h>

#include <cstring>

#include "importers/lowering/storages.h"

namespace q8c::importer {
namespace {

struct Holder {
  const SourceGraph* method;
  SourceConstant* constant;
  bool writes;
};

/// By path, the methods that use a constant.
using Holders = std::map<std::string, std::vector<Holder>>;

Status checkAgree(const Holder& first, const Holder& other) {
  const SourceConstant& a = *first.constant;
  const SourceConstant& b = *other.constant;
  // Lowering reports a tensor that cannot be read.
  if (!a.value.ok() || !b.value.ok()) return {};
  std::string difference;
  if (a.value->type() != b.value->type()) {
    difference = fmt::format("is {} in one and {} in the other", a.value->type().str(),
                             b.value->type().str());
  } else if (a.value->elements() > 0 &&
             std::memcmp(a.value->data, b.value->data, a.value->bytes()) != 0) {
    difference = "starts with other values in each";
  } else if (a.stateName != b.stateName) {
    difference = "is tied to other buffers in each";
  } else {
    return {};
  }
  return makeError(
      "the methods '{}' and '{}' share {}, but it {}; export both from the same state, or if they "
      "are two buffers, rename one",
      first.method->name, other.method->name, a.description, difference);
}

/// Another method would not see a write through its own view of the same memory.
Status checkNoOverlap(const Holder& writer, const Holders& holders) {
  const SourceConstant& written = *writer.constant;
  if (!written.stored || written.value->elements() == 0) return {};
  const auto isElsewhere = [&](const Holder& holder) { return holder.method != writer.method; };
  for (const auto& [path, users] : holders) {
    for (const Holder& user : users) {
      if (user.constant->stateName != written.stateName)
        Q8C_TRY(checkNotSavedTwice(written, *user.constant));
    }
  }
  for (const SourceConstant& other : writer.method->constants) {
    if (&other == &written || !other.stored || other.value->elements() == 0 ||
        other.stored->storage.bytes.data() != written.stored->storage.bytes.data() ||
        !overlap(*other.stored, *written.stored))
      continue;
    const auto users = holders.find(other.paths[0]);
    if (users == holders.end() || llvm::none_of(users->second, isElsewhere)) continue;
    return makeError(
        "method '{}' writes to {}, and another uses {}, which lies in the same memory; let both "
        "use "
        "one buffer",
        writer.method->name, written.description, other.description);
  }
  return {};
}

}  // namespace

Status findSharedStates(std::span<SourceGraph> methods) {
  if (methods.size() < 2) return {};
  Holders holders;
  for (SourceGraph& method : methods) {
    const Liveness live = Liveness::of(method);
    for (SourceConstant& constant : method.constants) {
      if (constant.paths.empty()) continue;
      constant.stateName = "state." + *std::ranges::min_element(constant.paths);
      if (!live.values.contains(constant.name)) continue;
      for (const std::string& path : constant.paths)
        holders[path].push_back({&method, &constant, isWritten(constant, live)});
    }
  }
  for (const auto& [path, all] : holders) {
    if (llvm::none_of(all, [](const Holder& holder) { return holder.writes; })) continue;
    for (const Holder& holder : all) {
      if (holder.writes) Q8C_TRY(checkNoOverlap(holder, holders));
      Q8C_TRY(checkAgree(all[0], holder));
      if (all.size() > 1) holder.constant->isShared = true;
    }
  }
  return {};
}

}  // namespace q8c::importer
