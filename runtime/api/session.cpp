#include "q8c/runtime/session.h"

#include "runtime/execution/executor.h"

namespace q8c {

Session::Session(const Program& program, int threads)
    : executor_(std::make_unique<Executor>(
          program.executable_, threads,
          program.allowClipping_ ? Clipping::Allowed : Clipping::Fails)) {}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

Result<Session::Views> Session::run(Views inputs) { return executor_->run(inputs); }

Result<Session::Views> Session::run(Views inputs, std::span<const Buffer> outputs) {
  return executor_->runInto(inputs, outputs);
}

Result<Session::Views> Session::outputsFor(Views inputs) { return executor_->outputsFor(inputs); }

void Session::reset() { executor_->reset(); }

}  // namespace q8c
