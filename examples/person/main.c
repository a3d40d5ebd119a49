/* Firmware that looks for a person in one picture. The model's last output is that probability. */
#include "person.h"

void board_print(const char* text);
extern const int8_t picture[PERSON_INPUT_0_SIZE]; /* In place of a camera. */

int main(void) {
  int8_t shares[PERSON_OUTPUT_0_SIZE];
  if (person_prepare(NULL) != OPKILN_OK || person_run(picture, shares, NULL, NULL) != OPKILN_OK)
    return 1;

  /* A softmax gives 256ths, from the code -128 on. */
  const int percent = (((shares[PERSON_OUTPUT_0_SIZE - 1] + 128) * 100) + 128) / 256;
  const char digits[] = {(char)('0' + (percent / 100)), (char)('0' + (percent / 10 % 10)),
                         (char)('0' + (percent % 10)), '\0'};
  board_print(percent >= 50 ? "a person: " : "no person: ");
  board_print(digits + (percent >= 100 ? 0 : percent >= 10 ? 1 : 2));
  board_print("%\n");
  return 0;
}
