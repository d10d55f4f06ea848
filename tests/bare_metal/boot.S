// A boot sector that enters long mode, switches on AVX-512 and AMX, and calls the program that follows it on the disk.
  .code16
  cli
  xor %ax, %ax
  mov %ax, %ds
  mov %ax, %es
  mov $0x1000, %di  // Three page tables, which map the first gigabyte onto itself in pages of 2 MB.
  mov $0x1800, %cx
  rep stosw
  movl $0x2003, 0x1000
  movl $0x3003, 0x2000
  mov $0x3000, %di
  mov $0x83, %eax
1:
  mov %eax, (%di)
  add $0x200000, %eax
  add $8, %di
  cmp $0x4000, %di
  jne 1b

  mov $2, %al  // Address line 20.
  out %al, $0x92
  mov $0x40620, %eax  // PAE, SSE and XSAVE.
  mov %eax, %cr4
  mov $0x1000, %eax
  mov %eax, %cr3
  mov $0xC0000080, %ecx
  rdmsr
  or $0x100, %eax  // Long mode.
  wrmsr
  lgdt descriptor_table
  mov $0x80000023, %eax  // Paging and protection.
  mov %eax, %cr0
  ljmp $8, $long_mode

  .code64
long_mode:
  mov $0x4000000, %esp
  mov $0xD, %eax
  xor %ecx, %ecx
  cpuid
  and $0x600E7, %eax  // Every register of AVX-512, and the tiles if the CPU has them.
  xor %ecx, %ecx
  xor %edx, %edx
  xsetbv

  mov $0x100000, %edi
  mov $1, %ebx
read_sector:  // Sector ebx of the first ATA disk: count, three bytes of address, device, command.
  mov $0x1F2, %dx
  mov %rbx, %rax
  shl $8, %rax
  movabs $0x20E000000001, %rcx
  or %rcx, %rax
2:
  out %al, %dx
  shr $8, %rax
  inc %dx
  cmp $0x1F8, %dx
  jne 2b
  dec %dx
3:
  in %dx, %al
  test $8, %al
  jz 3b
  mov $0x1F0, %dx
  mov $256, %ecx
  rep insw
  inc %ebx
  cmp $8192, %ebx  // 4 MB.
  jne read_sector

  mov $0x100000, %eax
  call *%rax
  ud2  // The program switches the emulator off.

descriptors:
  .quad 0, 0x00209A0000000000
descriptor_table:
  .word 15
  .long descriptors
  .org 510
  .word 0xAA55
