# The firmware of run-avx512's guest. Bochs has already put the unpacked kernel
# and the initramfs in RAM, so this jumps straight to the kernel's PVH entry:
# no BIOS, boot loader, disk or decompressor has to be emulated.
#
# run-avx512 defines KERNEL, ENTRY, INITRD, INITRD_SIZE and RAM_SIZE, and writes
# the file "cmdline".

        .set ROM, 0xffff0000
        .set INFO, 0x8000

        .code16
rom:    cli
        lgdtl %cs:gdtr - rom
        mov $1, %eax
        mov %eax, %cr0
        ljmpl $8, $ROM + flat - rom

        .code32
flat:   mov $16, %eax
        mov %eax, %ds
        mov %eax, %es
        mov %eax, %ss

        # Bochs reads a RAM image into consecutive host blocks, but hands
        # blocks to the guest in order of first use. The two agree only if the
        # image is touched in order before any other RAM.
        mov $KERNEL, %esi
1:      mov (%esi), %eax
        add $4096, %esi
        cmp $INITRD + INITRD_SIZE, %esi
        jb 1b

        # The kernel's early page tables do not map the ROM.
        mov $ROM + info - rom, %esi
        mov $INFO, %edi
        mov $end - info, %ecx
        rep movsb

        mov $INFO, %ebx
        mov $ENTRY, %eax
        jmp *%eax

        .balign 8
gdt:    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff # null, code, data
gdtr:   .word gdtr - gdt - 1
        .long ROM + gdt - rom

        .balign 8
info:   .long 0x336ec578, 1, 0, 1 # hvm_start_info: magic, version, flags, modules
        .quad INFO + module - info
        .quad INFO + cmd - info
        .quad 0                   # no ACPI tables
        .quad INFO + memmap - info
        .long 2, 0                # entries in memmap
module: .quad INITRD, INITRD_SIZE, 0, 0
memmap: .quad 0, 0x9f000, 1       # address, size, usable
        .quad 0x100000, RAM_SIZE - 0x100000, 1
cmd:    .incbin "cmdline"
        .byte 0
end:

        .org 0xfff0               # reset vector
        .code16
        jmp rom
        .org 0x10000
