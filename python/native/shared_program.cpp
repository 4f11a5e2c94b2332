#include "python/native/shared_program.h"

#include "python/native/interpreter.h"
#include "support/forks.h"

namespace q8c::python {
namespace {

Result<std::vector<Tensor>> runOn(Session& session, std::span<const TensorView> inputs) {
  std::vector<Tensor> outputs;
  session.setPoll(signalPoll());
  const auto varies = [](const Port& output) { return output.type.dependsOnData(); };
  if (std::ranges::any_of(session.program().signature().outputs, varies)) {
    for (const TensorView& output : Q8C_TRY(session.run(inputs)))
      outputs.push_back(Tensor::copyOf(output));
    return outputs;
  }
  std::vector<Buffer> buffers;
  for (const TensorView& wanted : Q8C_TRY(session.outputsFor(inputs))) {
    Tensor& output = outputs.emplace_back(wanted.dtype, wanted.dims);
    buffers.emplace_back(output.mutableData(), output.bytes());
  }
  Q8C_TRY(session.run(inputs, buffers));
  return outputs;
}

}  // namespace

SharedProgram::SharedProgram(const Program& program, int threads, Origin origin)
    : program_(program),
      threads_(threads),
      origin_(std::move(origin)),
      generation_(forkGeneration()) {}

std::vector<Session> SharedProgram::newSession() const {
  Session session(program_, threads_);
  std::vector<Session> methods;
  for (const std::string& name : program_.methods()) methods.push_back(session.method(name).take());
  return methods;
}

SharedProgram::~SharedProgram() { recoverFromFork(); }

void SharedProgram::recoverFromFork() {
  if (std::exchange(generation_, forkGeneration()) == forkGeneration()) return;
  if (const std::unique_lock lock(sessions_->mutex, std::try_to_lock); lock.owns_lock()) return;
  // A thread that the fork left behind was changing them, so they cannot even be destroyed.
  std::ignore = sessions_.release();
  sessions_ = std::make_unique<Sessions>();
  sessions_->hasLostState = program_.hasState();
}

Result<std::vector<Tensor>> SharedProgram::run(size_t method, std::span<const TensorView> inputs) {
  std::unique_lock lock(sessions_->mutex);
  if (sessions_->hasLostState) {
    return makeError(
        "the process was forked while another thread was changing the model's state; fork between "
        "calls, or start afresh with reset()");
  }
  auto& idle = sessions_->idle;
  if (idle.empty()) idle.push_back(newSession());
  if (program_.hasState()) return runOn(idle[0].at(method), inputs);

  std::vector<Session> session = std::move(idle.back());
  idle.pop_back();
  lock.unlock();
  Result<std::vector<Tensor>> outputs = runOn(session.at(method), inputs);
  lock.lock();
  idle.push_back(std::move(session));
  return outputs;
}

void SharedProgram::reset() {
  const std::lock_guard lock(sessions_->mutex);
  for (std::vector<Session>& session : sessions_->idle) session[0].reset();
  sessions_->hasLostState = false;
}

Status SharedProgram::save(const std::string& path) const {
  if (const auto* compilation = std::get_if<Compilation>(&origin_)) return compilation->save(path);
  if (const auto* file = std::get_if<ProgramFile>(&origin_)) return file->save(path);
  return saveProgram(program_, path);
}

}  // namespace q8c::python
