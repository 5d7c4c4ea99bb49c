library_sources += files(
  'bell.c',
  'command.c',
  'inject.c',
  'mapped_file.c',
  'maps.c',
  'memory.c',
  'placement.c',
  'proc.c',
  'seccomp.c',
  'sharing.c',
  'stop.c',
  'waits.c',
)
