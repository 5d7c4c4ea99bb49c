library_sources += files(
  'elf.c',
  'frame_inference.c',
  'stack_effect.c',
  'kernel.c',
  'unwind_rule.c',
)
