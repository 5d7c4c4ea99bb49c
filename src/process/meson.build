library_sources += files(
  'bell.c',
  'command.c',
  'inject.c',
  'maps.c',
  'memory.c',
  'proc.c',
  'seccomp.c',
  'stop.c',
  'waits.c',
)
