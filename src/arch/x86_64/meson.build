library_sources += files(
  'abi.c',
  'abi_evidence.c',
  'abi_operands.c',
  'abi_threads.c',
  'decode.c',
  'detours.c',
  'elf.c',
  'emit.c',
  'filter.c',
  'registers.c',
  'remainder.c',
  'runtime.c',
  'samples.c',
  'ticks.c',
  'frame_inference.c',
  'jump_operand.c',
  'stack_effect.c',
  'kernel.c',
  'unwind_rule.c',
)
runtime_sources += files('routines.S')
runtime_flags += ['-mgeneral-regs-only', '-mno-red-zone', '-mprfchw']
