library_sources += files(
  'definitions.c',
  'doctor.c',
  'explorer.c',
  'functions.c',
  'kernel_probes.c',
  'lines.c',
  'list.c',
  'named.c',
  'probe.c',
  'scripts.c',
  'variables.c',
)
