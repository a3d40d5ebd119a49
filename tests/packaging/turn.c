/* What each build step that generates a library must build. */
#include <stdio.h>

#include "tiny.h"

int main(void) {
  const opkiln_kernel kernel = {"rotate", "u8", "nchw", "cpu"};
  const opkiln_problem problem = {.struct_size = sizeof problem, .input = {1, 1, 2, 3}};
  char turned[7] = {0};
  const opkiln_arguments arguments = {
      .struct_size = sizeof arguments, .src = {.data = "abcdef"}, .dst = {.data = turned}};
  opkiln_plan plan;
  if (tiny_plan(&plan, &kernel, &problem, NULL) || tiny_run(&plan, &arguments, NULL, NULL))
    return 1;
  puts(turned);
  return 0;
}
