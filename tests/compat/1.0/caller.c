/* Calls a library of today's with the structs of release 1.0, which come with tiny.h. It prints "ok". */
#include "tiny.h"

#include <stdio.h>

#include "kept.h"

int main(void) {
  const float x[] = {3, -4}, two[] = {2};
  float y[2];
  static char storage[1024];
  const opkiln_kernel kernel = {"depthwise", "f32", "nchw", "reference"};
  const opkiln_problem problem = {.struct_size = sizeof problem, .input = {1, 1, 1, 2}, .activation = {OPKILN_RELU}};
  const opkiln_weights weights = {.struct_size = sizeof weights, .filter = two, .filter_size = 1, .format = OPKILN_OIHW};
  opkiln_description needs = {.struct_size = sizeof needs};
  opkiln_packed packed;
  const opkiln_arguments arguments = {.struct_size = sizeof arguments, .src = {x}, .dst = {y}, .packed = &packed, .residual = {x}};
  const opkiln_context context = {.struct_size = sizeof context};
  opkiln_plan plan;
  opkiln_error error = {"a result is wrong"};

  const int works = kept_plan(&plan, &kernel, &problem, &error) == OPKILN_OK &&
                    kept_describe(&plan, 1, &needs, &error) == OPKILN_OK && needs.output.w == 2 &&
                    kept_pack(&plan, &weights, storage, sizeof storage, NULL, &packed, &error) == OPKILN_OK &&
                    kept_run(&plan, &arguments, &context, &error) == OPKILN_OK && y[0] == 9 && y[1] == 0 &&
                    tiny_prepare(&error) == OPKILN_OK && tiny_run(x, y, &context, &error) == OPKILN_OK &&
                    y[0] == 0 && y[1] == 1.5F;
  puts(works ? "ok" : error.message);
  return !works;
}
