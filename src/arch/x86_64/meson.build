library_sources += files(
  'elf.c',
  'unwind_rule.c',
)
