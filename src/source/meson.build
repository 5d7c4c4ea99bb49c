library_sources += files(
  'background.c',
  'custom/custom.c',
  'custom/sink.c',
  'merge.c',
  'recording.c',
  'run.c',
  'selection.c',
  'stub_log.c',
  'self.c',
)
subdir('kernel')
subdir('probes')
