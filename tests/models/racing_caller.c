/* For ThreadSanitizer: threads prepare and run the model `net` at once, each on an input of its
 * own. It prints "ok" if every run is right, or else refused for lack of a workspace. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

enum { THREADS = 2, RUNS = 6 };

typedef struct job {
  float input[NET_INPUT_0_SIZE];
  float first[NET_OUTPUT_0_SIZE];
  float output[NET_OUTPUT_0_SIZE];
  const char* fault;
} job;

static int repeats_first(const job* own) {
  for (int i = 0; i < NET_OUTPUT_0_SIZE; ++i) {
    if (own->first[i] != own->output[i]) return 0;
  }
  return 1;
}

static void* work(void* given) {
  job* own = given;
  char* memory = malloc(1 + NET_WORKSPACE_BYTES);
  const opkiln_context context = {.struct_size = sizeof context,
                                  .workspace = memory + 1,
                                  .workspace_bytes = NET_WORKSPACE_BYTES};
  for (int i = 0; i < RUNS; ++i) {
    if (net_prepare(NULL) != OPKILN_OK) own->fault = "net_prepare failed";
    const int has_workspace = i % 2 == 0;
    const int code =
        net_run(own->input, i ? own->output : own->first, has_workspace ? &context : NULL, NULL);
    if (code == OPKILN_INVALID_CONTEXT && !has_workspace) continue;
    if (code != OPKILN_OK) own->fault = "net_run failed";
    if (i > 0 && !repeats_first(own)) own->fault = "two runs differ";
  }
  free(memory);
  return NULL;
}

int main(void) {
  static job jobs[THREADS];
  pthread_t threads[THREADS];
  for (int t = 0; t < THREADS; ++t) {
    for (int i = 0; i < NET_INPUT_0_SIZE; ++i)
      jobs[t].input[i] = (float)((i * (37 + t) % 101) - 50) / 32;
    pthread_create(&threads[t], NULL, work, &jobs[t]);
  }
  for (int t = 0; t < THREADS; ++t) pthread_join(threads[t], NULL);

  const char* verdict = "ok";
  for (job* own = jobs; own < jobs + THREADS; ++own) {
    if (net_run(own->input, own->output, NULL, NULL) || !repeats_first(own)) {
      verdict = "a run alone differs";
    }
    if (own->fault) verdict = own->fault;
  }
  puts(verdict);
  return 0;
}
