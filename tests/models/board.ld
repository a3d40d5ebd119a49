/* For board.c. The link defines the two origins. qemu loads the data in place, and zeroes the rest. */
ENTRY(reset)
SECTIONS {
  . = flash_origin;
  .harness : { KEEP(*(.vectors)) *board.o(.text* .rodata* .srodata*) }
  .text : { *(.text*) }
  .rodata : { *(.rodata* .srodata*) }
  . = ram_origin;
  .stack (NOLOAD) : { stack_bottom = .; . += 96K; stack_top = .; }
  .ports (NOLOAD) : { *board.o(.bss* .sbss*) }
  .bss (NOLOAD) : { *(.bss* .sbss*) }
  .fast (NOLOAD) : { *(.fast_ram) }
  /DISCARD/ : { *(.ARM.exidx* .eh_frame*) }
}
