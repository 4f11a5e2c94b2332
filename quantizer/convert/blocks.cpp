#include "quantizer/convert/blocks.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "quantizer/annotation/decoders.h"
#include "quantizer/methods/block_rounding.h"
#include "quantizer/methods/rounding.h"

namespace q8c {
namespace {

/// One weight in one width, with the nodes that read it so.
struct BlockJob {
  Tensor weight;
  BlockDequantizeOp op;
  std::vector<std::pair<QuantizerContext*, Node*>> readers{};
  Tensor stored{};
  bool isCompensated = false;

  /// The rows that it learns from. Errors that suit one reader's would harm another.
  [[nodiscard]] const RowSample* rows() const {
    const auto [context, product] = readers[0];
    const bool isAlone = llvm::all_of(readers, [&](const auto& reader) {
      return isProduct(*reader.second) &&
             (reader.second == readers[0].second || reader.first != readers[0].first);
    });
    return isAlone && op.matrix.bits == 4 ? context->statistics.rowsOf(*product) : nullptr;
  }
};

std::vector<BlockJob> findBlockJobs(std::span<QuantizerContext> contexts) {
  std::vector<BlockJob> jobs;
  std::map<std::tuple<const void*, int64_t, bool, int64_t>, size_t> places;
  for (QuantizerContext& context : contexts) {
    for (Node& node : context.graph) {
      const int64_t bits = node.op() ? context.blockBits.lookup(node.name()) : 0;
      if (bits == 0 || node.staysFloat) continue;
      const Tensor& weight = *matrixOf(node);
      const bool transposes = node.is<MatmulOp>() && !node.as<MatmulOp>()->transposeB;
      BlockMatrix matrix{weight.dims[transposes ? 1 : 0], weight.dims[transposes ? 0 : 1], bits};
      matrix.isMixed = context.target.blockForm(bits)->mixesRowsOf(matrix.depth);
      const auto [place, isNew] =
          places.try_emplace({weight.data, matrix.rows, transposes, bits}, jobs.size());
      if (isNew) jobs.push_back({weight, {matrix, transposes}});
      jobs[place->second].readers.emplace_back(&context, &node);
    }
  }
  return jobs;
}

/// The jobs have the same rows, or none.
void roundTogether(llvm::ArrayRef<BlockJob*> jobs) {
  const RowSample* rows = jobs[0]->rows();
  std::map<bool, BlockRounder> rounders;
  for (BlockJob* job : jobs) {
    const QuantizerContext& context = *job->readers[0].first;
    const Node& reader = *job->readers[0].second;
    const bool compensates =
        context.effort != Effort::Fast && context.settings.of(reader).compensateRounding;
    const bool hasNegativeScales = context.target.blockForm(job->op.matrix.bits)->hasNegativeScales;
    const auto round = [&] {
      return rounders.try_emplace(compensates, job->op.matrix, rows, compensates)
          .first->second.round(job->weight, job->op, hasNegativeScales);
    };
    if (!rows) {
      job->stored = round();
      continue;
    }
    job->isCompensated = compensates;
    Digest digest;
    addProduct(digest, reader, context);
    job->stored = rows->remembered("blocks " + reader.name(), digest, round);
  }
}

Status replaceWeights(const BlockJob& job) {
  Node* dequantized = nullptr;
  const QuantizerContext* last = nullptr;
  for (const auto& [context, reader] : job.readers) {
    Graph& graph = context->graph;
    const unsigned index = isProduct(*reader) ? 1 : 0;
    Node* floats = reader->operand(index);
    if (std::exchange(last, context) != context) {
      Node* stored = graph.addConstant(floats->name() + ".q", job.stored, reader);
      dequantized = Q8C_TRY(graph.addOp(floats->name() + ".dq", job.op, stored, reader));
    }
    reader->setOperand(index, dequantized);
    context->applied[reader->name()].rounding.isCompensated = job.isCompensated;
    if (floats->uses().empty()) graph.erase(floats);
  }
  return {};
}

}  // namespace

Status roundInBlocks(std::span<QuantizerContext> contexts) {
  std::vector<BlockJob> jobs = findBlockJobs(contexts);
  if (jobs.empty()) return {};
  llvm::MapVector<const void*, std::vector<BlockJob*>> groups;
  for (BlockJob& job : jobs) {
    const void* rows = job.rows();
    groups[rows ? rows : &job].push_back(&job);
  }
  contexts[0].evaluator.forEach(
      std::ssize(groups), [&](int64_t group) { roundTogether((groups.begin() + group)->second); });
  for (const BlockJob& job : jobs) Q8C_TRY(replaceWeights(job));
  return {};
}

}  // namespace q8c
