/* Calls a library of today's with the structs for arrays of release 1.1. It prints "ok". */
#include "kept.h"

#include <stdio.h>

int main(void) {
  const float x[] = {3, -4}, gate[] = {2};
  float y[2];
  const ptrdiff_t two[] = {2}, one[] = {1};
  const opkiln_array forms[] = {{1, two, NULL}, {1, one, NULL}};
  const opkiln_array_problem problem = {.struct_size = sizeof problem, .inputs = forms, .input_count = 2};
  const void* const inputs[] = {x, gate};
  opkiln_array_plan plan;
  opkiln_error error = {"a result is wrong"};

  const int works = kept_array_plan(&plan, "gate", &problem, &error) == OPKILN_OK &&
                    kept_array_run(&plan, inputs, 2, y, NULL, &error) == OPKILN_OK && y[0] == 6 && y[1] == -8;
  puts(works ? "ok" : error.message);
  return !works;
}
