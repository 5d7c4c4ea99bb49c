library_sources += files(
  'custom/custom.c',
  'custom/sink.c',
  'merge.c',
  'recording.c',
  'run.c',
  'selection.c',
  'self.c',
)
subdir('kernel')
subdir('probes')
