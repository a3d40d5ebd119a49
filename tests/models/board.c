/* Runs the model `net` once on a bare processor under qemu. It prints the instructions of the run,
 * the bytes of stack that it took, and each output, all in hexadecimal. ports.h has the arrays. */
#include "net.h"
#include "ports.h"

enum { print_text = 4, end_program = 0x18, ended_well = 0x20026, ended_badly = 0x20023 };
enum { spins = 1000000 };
static const uint32_t paint = 0xC0FFEE11;
extern volatile uint32_t stack_bottom[];
extern uint32_t stack_top[];
void reset(void);

#ifdef __riscv
static void semihost(uint32_t operation, uintptr_t argument) {
  register uint32_t first __asm__("a0") = operation;
  register uintptr_t second __asm__("a1") = argument;
  __asm__ volatile(
      ".balign 16\n.option push\n.option norvc\n"
      "slli zero, zero, 31\nebreak\nsrai zero, zero, 7\n.option pop"
      : "+r"(first)
      : "r"(second)
      : "memory");
}
static void start_processor(void) {}
static uint32_t ticks(void) {
  uint32_t retired;
  __asm__ volatile(".insn i 0x73, 2, %0, zero, -1278" : "=r"(retired)); /* Reads minstret. */
  return retired;
}
static void spin(uint32_t turns) {
  __asm__ volatile("1: addi %0, %0, -1\nbnez %0, 1b" : "+r"(turns));
}
__asm__(".section .vectors, \"ax\"\nla sp, stack_top\nj reset\n.text");
#else
static void semihost(uint32_t operation, uintptr_t argument) {
  register uint32_t first __asm__("r0") = operation;
  register uintptr_t second __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(first) : "r"(second) : "memory");
}
/* NOLINTBEGIN(performance-no-int-to-ptr): the processor's registers. */
static volatile uint32_t* const systick = (volatile uint32_t*)0xE000E010;
static void start_processor(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 = 0xFU << 20;
  __asm__ volatile("dsb\nisb");
#endif
  systick[1] = 0xFFFFFF;
  systick[0] = 5;
  while (systick[2] == 0) continue;
}
/* NOLINTEND(performance-no-int-to-ptr) */
static uint32_t ticks(void) { return -systick[2]; }
static void spin(uint32_t turns) {
  __asm__ volatile(".syntax unified\n1: subs %0, #1\nbne 1b" : "+l"(turns) : : "cc");
}
static void fail(void) { semihost(end_program, ended_badly); }
__attribute__((used, section(".vectors"))) static const struct {
  uint32_t* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fail, fail}};
#endif

static void print_bytes(const void* data, size_t count) {
  static const char digits[] = "0123456789abcdef";
  for (const uint8_t* byte = data; count > 0; --count, ++byte) {
    const char pair[] = {digits[*byte / 16], digits[*byte % 16], 0};
    semihost(print_text, (uintptr_t)pair);
  }
  semihost(print_text, (uintptr_t)"\n");
}

void reset(void) {
  start_processor();
  volatile uint32_t* const top = (uint32_t*)__builtin_frame_address(0) - 32;
  for (volatile uint32_t* word = stack_bottom; word < top; ++word) *word = paint;
  const uint32_t start = ticks();
  spin(spins);
  const uint32_t spun = ticks();
  const int status = net_prepare(NULL) | net_run(ARGUMENTS, CONTEXT, NULL);
  const uint32_t end = ticks();
  volatile uint32_t* deepest = stack_bottom;
  while (*deepest == paint) ++deepest;
  /* A turn of the loop is two instructions. */
  const uint32_t figures[] = {2 * spins, spun - start, end - spun, 4 * (uint32_t)(top - deepest)};
  print_bytes(figures, sizeof figures);
  for (size_t i = 0; i < sizeof outputs / sizeof *outputs; ++i)
    print_bytes(outputs[i].data, outputs[i].bytes);
  semihost(end_program, status == OPKILN_OK ? ended_well : ended_badly);
}

/* The one C library at hand is Arm's. */
#ifdef __riscv
void* memset(void* to, int value, size_t count) {
  for (volatile uint8_t* byte = to; count > 0; --count) *byte++ = (uint8_t)value;
  return to;
}
void* memcpy(void* to, const void* from, size_t count) {
  for (size_t i = 0; i < count; ++i) ((volatile uint8_t*)to)[i] = ((const uint8_t*)from)[i];
  return to;
}
#endif
