#include "q8c/runtime/session.h"

#include "runtime/api/program_access.h"

namespace q8c {

struct detail::SessionParts {
  /// One for each method.
  std::vector<std::unique_ptr<Executor>> executors{};
  std::function<void()> poll{};

  Result<Executor*> executorOf(const ProgramParts& program, std::optional<size_t> method) const {
    return executors[method ? *method : Q8C_TRY(Executable::find(program.methods, ""))].get();
  }

  /// Hears of each stage.
  void operator()(std::span<const size_t> /*steps*/) const { poll(); }
  [[nodiscard]] Executor::StageWatcher watcher() const {
    return poll ? Executor::StageWatcher(*this) : Executor::StageWatcher();
  }
};

Session::Session(const Program& program, int threads)
    : Session(program, std::make_shared<detail::SessionParts>()) {
  const auto shared = std::make_shared<Executor::Shared>(threads);
  for (const std::shared_ptr<const Executable>& method : program.parts_->methods)
    parts_->executors.push_back(
        std::make_unique<Executor>(method, shared, program.parts_->clipping));
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

Result<Session> Session::method(std::string_view name) {
  return Session(Q8C_TRY(program_.method(name)), parts_);
}

Result<Session::Views> Session::run(Views inputs) {
  return Q8C_TRY(parts_->executorOf(*program_.parts_, program_.method_))
      ->profile(inputs, parts_->watcher());
}

Result<Session::Views> Session::run(Views inputs, std::span<const Buffer> outputs) {
  return Q8C_TRY(parts_->executorOf(*program_.parts_, program_.method_))
      ->runInto(inputs, outputs, parts_->watcher());
}

Result<Session::Views> Session::outputsFor(Views inputs) {
  return Q8C_TRY(parts_->executorOf(*program_.parts_, program_.method_))->outputsFor(inputs);
}

void Session::reset() { parts_->executors[0]->reset(); }

void Session::setPoll(std::function<void()> poll) { parts_->poll = std::move(poll); }

}  // namespace q8c
