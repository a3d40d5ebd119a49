/* As much memory as a small part has, unless the link defines more. There is no heap. */
MEMORY {
  flash (rx) : ORIGIN = 0, LENGTH = DEFINED(flash_bytes) ? flash_bytes : 32K
  ram (rw) : ORIGIN = 0x20000000, LENGTH = DEFINED(ram_bytes) ? ram_bytes : 8K
}
ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) . = ALIGN(4); } > flash
  .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > ram AT > flash
  .bss : { *(.bss*) *(COMMON) . = ALIGN(4); zeros_end = .; } > ram
  /DISCARD/ : { *(.ARM.exidx*) }
}
data_in_flash = LOADADDR(.data);
stack_top = ORIGIN(ram) + LENGTH(ram);
