/* Runs the model `net` on a fixed pattern and prints a hash of its output, on a host or a board.
 * On a board it also prints how much of a painted stack the calls took. */
#include "net.h"

#ifdef __arm__
void board_print(const char* text);
extern volatile uint32_t zeros_end[]; /* The stack may grow down to here. */
static const uint32_t paint = 0xC0FFEE11;
#else
#include <stdio.h>
static void board_print(const char* text) { fputs(text, stdout); }
#endif

static float input[NET_INPUT_0_SIZE];
static float output[NET_OUTPUT_0_SIZE];
static int times_shared;

static void backwards(void* pool, ptrdiff_t count, opkiln_task work, const void* state) {
  (void)pool;
  ++times_shared;
  while (count-- > 0) work(state, count, (int)(count % NET_WORKERS));
}

static void print_word(uint32_t word) {
  for (int shift = 28; shift >= 0; shift -= 4) {
    const char digit[] = {"0123456789abcdef"[(word >> shift) & 15], 0};
    board_print(digit);
  }
  board_print("\n");
}

int main(void) {
  opkiln_context threads = {.struct_size = sizeof threads, .parallel_for = backwards};
  opkiln_error error;
  uint32_t hash = 0;
  for (int i = 0; i < NET_INPUT_0_SIZE; ++i) input[i] = (float)((i * 37 % 101) - 50) / 32;

#ifdef __arm__
  volatile uint32_t* top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (volatile uint32_t* word = zeros_end; word < top; ++word) *word = paint;
#endif
  if (net_run(input, output, NULL, NULL) != OPKILN_INVALID_PROBLEM) return 1;
  if (net_prepare(&error) != OPKILN_OK) return 2;
  threads.workers = NET_WORKERS + 1;
  if (net_run(input, output, &threads, NULL) != OPKILN_INVALID_CONTEXT) return 3;
  threads.workers = NET_WORKERS;
  if (net_run(input, output, &threads, &error) != OPKILN_OK) return 4;
  if (NET_WORKERS > 1 && times_shared == 0) return 5;

  for (size_t i = 0; i < sizeof output; ++i) hash = (hash * 31) + ((unsigned char*)output)[i];
  print_word(hash);
#ifdef __arm__
  volatile uint32_t* deepest = zeros_end;
  while (*deepest == paint) ++deepest;
  print_word(4 * (uint32_t)(top - deepest));
#endif
  return 0;
}
