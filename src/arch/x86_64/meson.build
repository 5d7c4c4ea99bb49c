library_sources += files(
  'elf.c',
)
