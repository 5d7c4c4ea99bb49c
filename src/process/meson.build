library_sources += files(
  'bell.c',
  'command.c',
  'inject.c',
  'maps.c',
  'memory.c',
  'proc.c',
  'seccomp.c',
  'sharing.c',
  'stop.c',
  'waits.c',
)
