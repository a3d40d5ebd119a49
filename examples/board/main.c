/* C firmware for a Cortex-M4, from a manifest. It finds the edges in a small picture.
 *
 *     opkiln build board.toml -o out --cross-file cortex-m4
 *     arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Os -Iout -o board.elf \
 *         main.c ../firmware/mps2.S out/libboard.a -T ../firmware/mps2.ld \
 *         -nostartfiles --specs=nano.specs -Wl,--gc-sections,-z,noexecstack
 *     qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel board.elf
 */
#include "board.h"

void board_print(const char* text); /* From mps2.S, through the debugger. */

enum { rows = 3, columns = 12 };

static const int8_t sobel[] = {-1, 0, 1, -2, 0, 2, -1, 0, 1}; /* It stays in flash. */
static int8_t picture[rows][columns];
static int8_t edges[columns - 2];
static char workspace[1024];
static opkiln_plan plan;

int main(void) {
  for (int y = 0; y < rows; ++y) {
    for (int x = 4; x < 8; ++x) picture[y][x] = 100;
  }
  const opkiln_kernel kernel = {"depthwise", "qs8", "nhwc", "cpu"};
  const opkiln_problem problem = {
      .struct_size = sizeof problem,
      .input = {1, 1, rows, columns},
      .quantization = {.src = {1, 0}, .filter = {1, 0}, .dst = {4, 0}, .rounding = OPKILN_TFLITE}};
  const opkiln_weights weights = {
      .struct_size = sizeof weights, .filter = sobel, .filter_size = sizeof sobel};
  const opkiln_arguments arguments = {.struct_size = sizeof arguments,
                                      .src = {.data = picture},
                                      .dst = {.data = edges},
                                      .weights = &weights};
  const opkiln_context context = {
      .struct_size = sizeof context, .workspace = workspace, .workspace_bytes = sizeof workspace};
  opkiln_error error;
  if (board_plan(&plan, &kernel, &problem, &error) ||
      board_run(&plan, &arguments, &context, &error)) {
    board_print(error.message);
    return 1;
  }
  for (int x = 0; x < columns - 2; ++x)
    board_print(edges[x] == 100 ? "+" : edges[x] == -100 ? "-" : ".");
  board_print("\n");
  return 0;
}
