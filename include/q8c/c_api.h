#ifndef Q8C_C_API_H
#define Q8C_C_API_H

/* The runtime for C, and for languages that call it: docs/runtime.md. It links q8c::runtime.
 * A function that fails returns null or -1, and q8c_last_error() then says why. */

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

enum { Q8C_BOOL, Q8C_UINT8, Q8C_INT8, Q8C_INT16, Q8C_INT32, Q8C_INT64, Q8C_FLOAT32 };
enum { Q8C_MAX_RANK = 8 };

/* Dense, row-major elements. */
typedef struct q8c_tensor {
  int32_t dtype;
  int32_t rank;
  int64_t dims[Q8C_MAX_RANK];
  void* data;
} q8c_tensor;

/* An input or output. Its name lives as long as the program. */
typedef struct q8c_port {
  const char* name;
  int32_t dtype;
  int32_t rank;
  /* -1 where each call decides the size. */
  int64_t dims[Q8C_MAX_RANK];
  /* Unless the scale is 0, an int8 element q stands for (q - zero_point) * scale. */
  float scale;
  int32_t zero_point;
} q8c_port;

/* Immutable, so threads may share it. */
typedef struct q8c_program q8c_program;
/* For one caller at a time. It keeps its program alive. */
typedef struct q8c_session q8c_session;

/* The message of this thread's last failure, valid until its next. */
const char* q8c_last_error(void);

q8c_program* q8c_program_load(const char* path);
/* Takes a copy of the bytes of a .q8p file. */
q8c_program* q8c_program_from_memory(const void* bytes, size_t size);

/* A call fails if an input lies so far outside its calibrated range that int8 cuts off a large part
 * of it. With this flag, it goes on with the input cut off. */
enum { Q8C_ALLOW_CLIPPING = 1 };
/* The same two, with flags. */
q8c_program* q8c_program_load_with(const char* path, unsigned flags);
q8c_program* q8c_program_from_memory_with(const void* bytes, size_t size, unsigned flags);

void q8c_program_free(q8c_program* program);

size_t q8c_program_method_count(const q8c_program* program);
/* It lives as long as the program. */
const char* q8c_program_method_name(const q8c_program* program, size_t index);
/* A program with several methods has no ports of its own. This gives one that stands for a method,
 * shares the weights, and is freed like any other. */
q8c_program* q8c_program_method(const q8c_program* program, const char* name);

size_t q8c_program_input_count(const q8c_program* program);
size_t q8c_program_output_count(const q8c_program* program);
int q8c_program_input(const q8c_program* program, size_t index, q8c_port* port);
int q8c_program_output(const q8c_program* program, size_t index, q8c_port* port);
/* If the output holds what the model writes to an input, the index of that input; otherwise -1. */
int q8c_program_written_input(const q8c_program* program, size_t output);
/* Says why a program for Vulkan runs on the CPU; otherwise empty. */
const char* q8c_program_notice(const q8c_program* program);

q8c_session* q8c_session_create(const q8c_program* program, int threads);
/* The same session, for calls of that method. The two have one state, and one caller at a time.
 * Each is freed by itself. */
q8c_session* q8c_session_method(q8c_session* session, const char* name);
void q8c_session_free(q8c_session* session);
/* Gives the model's state its exported values again. */
int q8c_session_reset(q8c_session* session);

/* Sets the outputs to the session's own memory, which is to be read only, and valid until the
 * method's next run. They may be that run's inputs. */
int q8c_session_run(q8c_session* session, const q8c_tensor* inputs, size_t input_count,
                    q8c_tensor* outputs, size_t output_count);

/* Sets the dtypes and sizes of the outputs for inputs like these. It touches no `data`. */
int q8c_session_outputs_for(q8c_session* session, const q8c_tensor* inputs, size_t input_count,
                            q8c_tensor* outputs, size_t output_count);
/* Computes the outputs in the caller's memory. They must have those dtypes and sizes. */
int q8c_session_run_into(q8c_session* session, const q8c_tensor* inputs, size_t input_count,
                         const q8c_tensor* outputs, size_t output_count);

/* The same for outputs whose sizes depend on the data. Each `data` has room for its entry of
 * `capacities`, in bytes, and the call sets the dtypes and sizes. If one is too small, the error
 * gives the size that it needs, and the model's state is as it was. */
int q8c_session_run_within(q8c_session* session, const q8c_tensor* inputs, size_t input_count,
                           q8c_tensor* outputs, const size_t* capacities, size_t output_count);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
