/* Prints the first two outputs of a model that takes frames. */
#include <stdio.h>

#include "net.h"

int main(void) {
  static const uint8_t frame[] = {16, 0, 0, 0, 235, 0, 0, 0, 128, 128, 128, 128};
  float image[NET_OUTPUT_0_SIZE];
  if (net_prepare(NULL) || net_run((const void*)frame, image, NULL, NULL)) return 1;
  return printf("%g %g\n", image[0], image[1]) < 0;
}
