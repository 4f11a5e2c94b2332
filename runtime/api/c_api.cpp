#include "q8c/c_api.h"

#include "q8c/runtime/session.h"
#include "q8c/runtime/thread_pool.h"

// NOLINTBEGIN(readability-identifier-naming): these are C's names.

struct q8c_program {
  q8c::Program program;
};

struct q8c_session {
  q8c::Session session;
  // Kept from call to call, so that a run allocates nothing.
  std::vector<q8c::TensorView> inputs{};
  std::vector<q8c::Buffer> buffers{};
};

// NOLINTEND(readability-identifier-naming)

namespace q8c {
namespace {

static_assert(Q8C_MAX_RANK == kMaxRank && Q8C_FLOAT32 == static_cast<int>(DType::Float32));

thread_local std::string lastError;  // NOLINT(bugprone-throwing-static-initialization)

/// No exception may cross into C.
int attempt(FunctionRef<Status()> action) {
  try {
    const Status status = action();
    if (status.ok()) return 0;
    lastError = status.error().message;
  } catch (const std::bad_alloc&) {
    lastError = "out of memory";
  } catch (const std::exception& failure) {
    lastError = failure.what();
  }
  return -1;
}

Status expect(const void* pointer, std::string_view name) {
  return pointer != nullptr ? Status() : makeError("`{}` is null", name);
}

q8c_program* makeProgram(unsigned flags, FunctionRef<Result<Program>(const LoadOptions&)> load) {
  q8c_program* made = nullptr;
  attempt([&]() -> Status {
    if (flags > Q8C_ALLOW_CLIPPING) return makeError("the flags {:#x} are unknown", flags);
    const Program program = Q8C_TRY(load({.allowClipping = flags == Q8C_ALLOW_CLIPPING}));
    made = new q8c_program{program};
    return {};
  });
  return made;
}

int describePort(const q8c_program* program, std::vector<Port> Signature::*side, size_t index,
                 q8c_port* port) {
  return attempt([&]() -> Status {
    Q8C_TRY(expect(program, "program"));
    Q8C_TRY(expect(port, "port"));
    const std::vector<Port>& ports = program->program.signature().*side;
    if (index >= ports.size())
      return makeError("the index {} is not below {}", index, ports.size());
    const auto& [name, type] = ports[index];
    const PortQuantization quantization = type.quantization.value_or(PortQuantization{0, 0});
    *port = {name.c_str(),       static_cast<int32_t>(type.dtype),
             type.rank(),        {},
             quantization.scale, quantization.zeroPoint};
    for (int axis = 0; axis < type.rank(); ++axis)
      port->dims[axis] = type.shape[axis].isConstant() ? type.shape[axis].value() : -1;
    return {};
  });
}

Result<TensorView> viewOf(const q8c_tensor& tensor) {
  if (tensor.dtype < 0 || tensor.dtype > Q8C_FLOAT32)
    return makeError("{} is not a dtype", tensor.dtype);
  if (tensor.rank < 0 || tensor.rank > kMaxRank)
    return makeError("the rank {} is not from 0 to {}", tensor.rank, kMaxRank);
  return TensorView{static_cast<DType>(tensor.dtype),
                    Dims(std::span(tensor.dims, static_cast<size_t>(tensor.rank))), tensor.data};
}

q8c_tensor tensorOf(const TensorView& view, void* data) {
  q8c_tensor tensor{static_cast<int32_t>(view.dtype), view.dims.rank(), {}, data};
  std::copy(view.dims.begin(), view.dims.end(), tensor.dims);
  return tensor;
}

/// Checks the arguments that all calls share, and hands on the inputs.
int call(q8c_session* session, const q8c_tensor* inputs, size_t inputCount,
         const q8c_tensor* outputs, size_t outputCount,
         FunctionRef<Status(Session::Views inputs)> action) {
  return attempt([&]() -> Status {
    Q8C_TRY(expect(session, "session"));
    if (inputCount > 0) Q8C_TRY(expect(inputs, "inputs"));
    if (outputCount > 0) Q8C_TRY(expect(outputs, "outputs"));
    const size_t expected = session->session.program().signature().outputs.size();
    if (outputCount != expected) {
      // If no method is chosen, that is the cause.
      if (expected == 0) Q8C_TRY(session->session.outputsFor({}));
      return makeError("the model has {} outputs, not {}", expected, outputCount);
    }
    session->inputs.clear();
    for (size_t i = 0; i < inputCount; ++i) session->inputs.push_back(Q8C_TRY(viewOf(inputs[i])));
    return action(session->inputs);
  });
}

}  // namespace
}  // namespace q8c

using namespace q8c;

// NOLINTBEGIN(readability-identifier-naming)

const char* q8c_last_error() { return lastError.c_str(); }

q8c_program* q8c_program_load(const char* path) { return q8c_program_load_with(path, 0); }

q8c_program* q8c_program_load_with(const char* path, unsigned flags) {
  return makeProgram(flags, [&](const LoadOptions& options) -> Result<Program> {
    Q8C_TRY(expect(path, "path"));
    return Program::load(path, options);
  });
}

q8c_program* q8c_program_from_memory(const void* bytes, size_t size) {
  return q8c_program_from_memory_with(bytes, size, 0);
}

q8c_program* q8c_program_from_memory_with(const void* bytes, size_t size, unsigned flags) {
  return makeProgram(flags, [&](const LoadOptions& options) -> Result<Program> {
    Q8C_TRY(expect(bytes, "bytes"));
    return Program::fromMemory({static_cast<const std::byte*>(bytes), size}, options);
  });
}

void q8c_program_free(q8c_program* program) { delete program; }

size_t q8c_program_method_count(const q8c_program* program) {
  return program != nullptr ? program->program.methods().size() : 0;
}

const char* q8c_program_method_name(const q8c_program* program, size_t index) {
  const size_t count = q8c_program_method_count(program);
  if (index < count) return program->program.methods()[index].c_str();
  attempt([&]() -> Status { return makeError("the index {} is not below {}", index, count); });
  return nullptr;
}

q8c_program* q8c_program_method(const q8c_program* program, const char* name) {
  return makeProgram(0, [&](const LoadOptions& /*options*/) -> Result<Program> {
    Q8C_TRY(expect(program, "program"));
    Q8C_TRY(expect(name, "name"));
    return program->program.method(name);
  });
}

size_t q8c_program_input_count(const q8c_program* program) {
  return program != nullptr ? program->program.signature().inputs.size() : 0;
}

size_t q8c_program_output_count(const q8c_program* program) {
  return program != nullptr ? program->program.signature().outputs.size() : 0;
}

int q8c_program_input(const q8c_program* program, size_t index, q8c_port* port) {
  return describePort(program, &Signature::inputs, index, port);
}

int q8c_program_output(const q8c_program* program, size_t index, q8c_port* port) {
  return describePort(program, &Signature::outputs, index, port);
}

int q8c_program_written_input(const q8c_program* program, size_t output) {
  if (program == nullptr) return -1;
  for (const WrittenInput& written : program->program.signature().writtenInputs) {
    if (written.output == output) return static_cast<int>(written.input);
  }
  return -1;
}

const char* q8c_program_notice(const q8c_program* program) {
  return program != nullptr ? program->program.notice().c_str() : "";
}

q8c_session* q8c_session_create(const q8c_program* program, int threads) {
  q8c_session* made = nullptr;
  attempt([&]() -> Status {
    Q8C_TRY(expect(program, "program"));
    if (threads < 1 || threads > ThreadPool::kMaxThreads)
      return makeError("`threads` is {}, not from 1 to {}", threads, ThreadPool::kMaxThreads);
    made = new q8c_session{Session(program->program, threads)};
    return {};
  });
  return made;
}

q8c_session* q8c_session_method(q8c_session* session, const char* name) {
  q8c_session* made = nullptr;
  attempt([&]() -> Status {
    Q8C_TRY(expect(session, "session"));
    Q8C_TRY(expect(name, "name"));
    Session chosen = Q8C_TRY(session->session.method(name));
    made = new q8c_session{std::move(chosen)};
    return {};
  });
  return made;
}

void q8c_session_free(q8c_session* session) { delete session; }

int q8c_session_reset(q8c_session* session) {
  return attempt([&]() -> Status {
    Q8C_TRY(expect(session, "session"));
    session->session.reset();
    return {};
  });
}

int q8c_session_run(q8c_session* session, const q8c_tensor* inputs, size_t input_count,
                    q8c_tensor* outputs, size_t output_count) {
  return call(session, inputs, input_count, outputs, output_count, [&](auto views) -> Status {
    const Session::Views results = Q8C_TRY(session->session.run(views));
    for (size_t i = 0; i < output_count; ++i)
      outputs[i] = tensorOf(results[i], const_cast<void*>(results[i].data));
    return {};
  });
}

int q8c_session_outputs_for(q8c_session* session, const q8c_tensor* inputs, size_t input_count,
                            q8c_tensor* outputs, size_t output_count) {
  return call(session, inputs, input_count, outputs, output_count, [&](auto views) -> Status {
    const Session::Views results = Q8C_TRY(session->session.outputsFor(views));
    for (size_t i = 0; i < output_count; ++i) outputs[i] = tensorOf(results[i], outputs[i].data);
    return {};
  });
}

int q8c_session_run_into(q8c_session* session, const q8c_tensor* inputs, size_t input_count,
                         const q8c_tensor* outputs, size_t output_count) {
  return call(session, inputs, input_count, outputs, output_count, [&](auto views) -> Status {
    const Session::Views wanted = Q8C_TRY(session->session.outputsFor(views));
    session->buffers.clear();
    for (size_t i = 0; i < output_count; ++i) {
      const TensorView given = Q8C_TRY(viewOf(outputs[i]));
      if (given.dtype != wanted[i].dtype || given.dims != wanted[i].dims)
        return makeError("output {} is {}, not {}", i, wanted[i].type().str(), given.type().str());
      session->buffers.emplace_back(outputs[i].data, given.bytes());
    }
    Q8C_TRY(session->session.run(views, session->buffers));
    return {};
  });
}

int q8c_session_run_within(q8c_session* session, const q8c_tensor* inputs, size_t input_count,
                           q8c_tensor* outputs, const size_t* capacities, size_t output_count) {
  return call(session, inputs, input_count, outputs, output_count, [&](auto views) -> Status {
    if (output_count > 0) Q8C_TRY(expect(capacities, "capacities"));
    session->buffers.clear();
    for (size_t i = 0; i < output_count; ++i)
      session->buffers.emplace_back(outputs[i].data, capacities[i]);
    const Session::Views results = Q8C_TRY(session->session.run(views, session->buffers));
    for (size_t i = 0; i < output_count; ++i) outputs[i] = tensorOf(results[i], outputs[i].data);
    return {};
  });
}

// NOLINTEND(readability-identifier-naming)
