/* Runs the Fashion-MNIST program on a grey image. */

#include <q8c/c_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
  float pixels[28 * 28];
  for (int i = 0; i < 28 * 28; ++i) pixels[i] = 0.5F;
  const q8c_tensor input = {Q8C_FLOAT32, 4, {1, 1, 28, 28}, pixels};
  q8c_tensor scores;

  q8c_program* program = q8c_program_load(argc > 1 ? argv[1] : "model.q8p");
  q8c_session* session = program ? q8c_session_create(program, 2) : NULL;
  const int failed = !session || q8c_session_run(session, &input, 1, &scores, 1) != 0;
  if (failed) {
    fprintf(stderr, "%s\n", q8c_last_error());
  } else {
    for (int i = 0; i < scores.dims[1]; ++i) printf("%.4f\n", ((const float*)scores.data)[i]);
  }
  q8c_session_free(session);
  q8c_program_free(program);
  return failed;
}
