/* The three kernels of camera.toml, from C:
 *
 *     opkiln build camera.toml -o out
 *     cc -std=c99 -Iout main.c out/libcamera.a -o camera && ./camera
 */
#include <stdio.h>
#include <stdlib.h>

#include "camera.h"

enum { channels = 4, side = 8, elements = channels * side * side };

static opkiln_error error;

static void require(int code) {
  if (code == OPKILN_OK) return;
  (void)fprintf(stderr, "error %d: %s\n", code, error.message);
  exit(1); /* NOLINT(concurrency-mt-unsafe): there is one thread. */
}

/* A frame of 2x3 pixels whose rows are padded to 4 bytes. */
static void rotate(void) {
  const opkiln_kernel kernel = {"rotate", "u8", "nhwc", "cpu"};
  const opkiln_problem problem = {.struct_size = sizeof problem, .input = {1, 1, 2, 3}};
  opkiln_plan plan;
  require(camera_plan(&plan, &kernel, &problem, &error));

  const unsigned char frame[] = "abc.def.";
  unsigned char turned[7] = {0};
  const opkiln_arguments arguments = {
      .struct_size = sizeof arguments,
      .src = {.data = frame, .strides = {.batch = 8, .plane = 1, .row = 4, .pixel = 1}},
      .dst = {.data = turned}};
  require(camera_run(&plan, &arguments, NULL, &error));
  printf("rotated: %s\n", turned);
}

/* Sums each 3x3 window, with weights that are packed once. */
static void box_sum(const char* dtype, opkiln_quantization codes, const void* ones, void* sums) {
  const opkiln_kernel kernel = {"depthwise", dtype, "nchw44", "cpu"};
  const opkiln_problem problem = {.struct_size = sizeof problem,
                                  .input = {1, channels, side, side},
                                  .window = {3, 3},
                                  .padding = {1, 1, 1, 1},
                                  .quantization = codes};
  opkiln_plan plan;
  opkiln_description needs = {.struct_size = sizeof needs};
  require(camera_plan(&plan, &kernel, &problem, &error));
  require(camera_describe(&plan, 1, &needs, &error));

  char* const memory = malloc(needs.packed_bytes + needs.workspace_bytes);
  const opkiln_weights weights = {
      .struct_size = sizeof weights, .filter = ones, .filter_size = needs.filter_size};
  opkiln_packed packed;
  require(camera_pack(&plan, &weights, memory, needs.packed_bytes, NULL, &packed, &error));

  const opkiln_arguments arguments = {.struct_size = sizeof arguments,
                                      .src = {.data = ones},
                                      .dst = {.data = sums},
                                      .packed = &packed};
  const opkiln_context context = {.struct_size = sizeof context,
                                  .workspace = memory + needs.packed_bytes,
                                  .workspace_bytes = needs.workspace_bytes};
  require(camera_run(&plan, &arguments, &context, &error));
  free(memory);
}

int main(void) {
  rotate();

  const int inner = (side + 1) * channels; /* Pixel (1, 1). */
  float floats[2][elements];
  signed char codes[2][elements];
  for (int i = 0; i < elements; ++i) floats[0][i] = codes[0][i] = 1;
  box_sum("f32", (opkiln_quantization){.rounding = 0}, floats[0], floats[1]);
  printf("f32: corner %g, inside %g\n", floats[1][0], floats[1][inner]);
  box_sum("qs8", (opkiln_quantization){.src = {1, 0}, .filter = {1, 0}, .dst = {0.5F, -3}},
          codes[0], codes[1]);
  printf("qs8: corner %d, inside %d\n", codes[1][0], codes[1][inner]);

  const opkiln_kernel absent = {"conv1x1", "f16", "nhwc", "cpu"};
  const opkiln_problem problem = {
      .struct_size = sizeof problem, .input = {1, 4, 8, 8}, .outputs = 4};
  opkiln_plan plan;
  if (camera_plan(&plan, &absent, &problem, &error) == OPKILN_MISSING_KERNEL) puts(error.message);
  return 0;
}
