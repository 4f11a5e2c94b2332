#include "python/native/shared_program.h"

#include "compiler/files/paths.h"
#include "python/native/interpreter.h"
#include "support/forks.h"
#include "runtime/format/q8p_reader.h"
#include "serializers/cpu/q8p_writer.h"

namespace q8c::python {
namespace {

Result<std::vector<Tensor>> runOn(Executor& session, std::span<const TensorView> inputs) {
  std::vector<Tensor> outputs;
  std::vector<Buffer> buffers;
  for (const TensorView& wanted : Q8C_TRY(session.outputsFor(inputs))) {
    Tensor& output = outputs.emplace_back(wanted.dtype, wanted.dims);
    buffers.emplace_back(output.mutableData(), output.bytes());
  }
  const Poll poll = signalPoll();
  Q8C_TRY(session.runInto(inputs, buffers, [&](std::span<const size_t> /*steps*/) { poll(); }));
  return outputs;
}

Status copyProgram(const OpenFile& file, uint64_t checksum, const std::string& path) {
  const SharedBytes copy = Q8C_TRY(file.read());
  if (readQ8p(copy).ok() && storedChecksumOf(copy.bytes) == checksum)
    return writeFile(path, copy.bytes);
  return makeError(
      "{}: cannot be written, because the file that the program came from was overwritten since; "
      "compile it again, and in future replace such a file by renaming another over it",
      path);
}

}  // namespace

SharedProgram::SharedProgram(std::shared_ptr<const Executable> executable, int threads,
                             Clipping clipping, Origin origin)
    : executable_(std::move(executable)),
      threads_(threads),
      clipping_(clipping),
      origin_(std::move(origin)),
      generation_(forkGeneration()) {}

SharedProgram::~SharedProgram() { recoverFromFork(); }

void SharedProgram::recoverFromFork() {
  if (std::exchange(generation_, forkGeneration()) == forkGeneration()) return;
  if (const std::unique_lock lock(sessions_->mutex, std::try_to_lock); lock.owns_lock()) return;
  // A thread that the fork left behind was changing them, so they cannot even be destroyed.
  std::ignore = sessions_.release();
  sessions_ = std::make_unique<Sessions>();
  sessions_->hasLostState = hasState();
}

Result<std::vector<Tensor>> SharedProgram::run(std::span<const TensorView> inputs) {
  std::unique_lock lock(sessions_->mutex);
  if (sessions_->hasLostState) {
    return makeError(
        "the process was forked while another thread was changing the model's state; fork between "
        "calls, or start afresh with reset()");
  }
  auto& idle = sessions_->idle;
  if (idle.empty()) idle.push_back(std::make_unique<Executor>(executable_, threads_, clipping_));
  if (hasState()) return runOn(*idle[0], inputs);

  std::unique_ptr<Executor> session = std::move(idle.back());
  idle.pop_back();
  lock.unlock();
  Result<std::vector<Tensor>> outputs = runOn(*session, inputs);
  lock.lock();
  idle.push_back(std::move(session));
  return outputs;
}

void SharedProgram::reset() {
  const std::lock_guard lock(sessions_->mutex);
  for (const std::unique_ptr<Executor>& session : sessions_->idle) session->reset();
  sessions_->hasLostState = false;
}

Status SharedProgram::save(const std::string& path) const {
  const auto* compiled = std::get_if<std::shared_ptr<const Compiled>>(&origin_);
  Q8C_TRY(cli::checkOutputFile(path, compiled ? (*compiled)->backend->suffix() : ".q8p", {}));
  if (const auto* file = std::get_if<OpenFile>(&origin_))
    return copyProgram(*file, executable_->checksum(), path);
  Q8C_TRY(compiled ? (*compiled)->write(path) : writeQ8p(path, executable_->listing()));
  return {};
}

}  // namespace q8c::python
