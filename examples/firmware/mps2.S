/* Start-up, printing and exit on qemu's MPS2 and MPS3 boards. The last two are semihosting calls. */
  .syntax unified
  .thumb

  .section .vectors, "a"
  .word stack_top, reset, fail, fail  /* The stack, then reset, NMI and hard fault. */

  .text
  .global reset
  .thumb_func
reset:
#ifdef __ARM_FP
  ldr r0, =0xE000ED88  /* CPACR: the FPU is off until this allows it. */
  mov r1, #0xF << 20
  str r1, [r0]
  dsb
  isb
#endif
  ldr r0, =data_start
  ldr r1, =data_in_flash
  ldr r2, =data_end
1:
  cmp r0, r2
  ittt lo
  ldrlo r3, [r1], #4
  strlo r3, [r0], #4
  blo 1b
  ldr r2, =zeros_end
  movs r3, #0
2:
  cmp r0, r2
  itt lo
  strlo r3, [r0], #4
  blo 2b
  bl main
  cbnz r0, 3f
  ldr r1, =0x20026  /* ADP_Stopped_ApplicationExit */
  b 4f
  .thumb_func
fail:
3:
  ldr r1, =0x20023  /* ADP_Stopped_RunTimeErrorUnknown */
4:
  movs r0, #0x18  /* SYS_EXIT */
  bkpt 0xAB
  b 4b

  .global board_print
  .thumb_func
board_print:
  mov r1, r0
  movs r0, #4  /* SYS_WRITE0 */
  bkpt 0xAB
  bx lr

  .section .note.GNU-stack, "", %progbits
