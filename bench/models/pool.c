/* The threads of a race, as a compiled model's context. */
#include <omp.h>

#include "net.h"

static void parallel_for(void* pool, ptrdiff_t count, opkiln_task work, const void* state) {
  (void)pool;
#pragma omp parallel for schedule(static)
  for (ptrdiff_t task = 0; task < count; ++task) work(state, task, omp_get_thread_num());
}

const opkiln_context* context_with(int workers) {
  static opkiln_context context = {.struct_size = sizeof context, .parallel_for = parallel_for};
  omp_set_num_threads(workers);
  context.workers = workers;
  return &context;
}
