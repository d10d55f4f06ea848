/* One flat image at 1 MB, entered at its first byte. */
ENTRY(start)
SECTIONS {
  . = 0x100000;
  .text : { *(.entry) *(.text*) *(.rodata*) *(.data*) *(.got*) *(.bss*) }
  /DISCARD/ : { *(.eh_frame*) *(.note*) *(.comment) }
}
